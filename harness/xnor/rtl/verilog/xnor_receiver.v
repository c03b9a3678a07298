// Takes an image from AXI4-Stream, one value in each cycle, and looks up what the first layer sees.
module xnor_receiver #(
    parameter integer BEAT_BITS = 8,
    parameter integer PER_BEAT = 1,
    parameter integer VALUE_BITS = 8,
    parameter integer VALUES = 1,
    parameter integer LEVEL_BITS = 8,
    parameter LEVELS_FILE = ""
) (
    input wire clk,
    input wire reset,

    input  wire [BEAT_BITS-1:0] tdata,
    input  wire                 tvalid,
    output wire                 tready,
    input  wire                 tlast,

    input  wire                  may_start,
    output wire                  coming,
    output wire [LEVEL_BITS-1:0] level,
    output reg                   ends_packet,
    input  wire                  done
);
  wire running, at_last_lane, at_last_value;
  wire [(PER_BEAT > 1 ? $clog2(PER_BEAT) : 1)-1:0] lane;
  wire [VALUE_BITS-1:0] value;
  wire unused_padding = &tdata[BEAT_BITS-1:PER_BEAT*VALUE_BITS-1];

  // The sender holds a beat until it is acknowledged, so that waits for the beat's last value.
  assign coming = running && tvalid;
  assign tready = running && at_last_lane;
  always @(posedge clk) if (coming) ends_packet <= tlast;

  xnor_turn turn (
      .clk(clk), .reset(reset), .may_start(may_start && tvalid),
      .last_step(coming && at_last_value), .done(done), .running(running));
  xnor_every #(.COUNT(VALUES)) value_count (
      .clk(clk), .reset(reset), .step(coming), .at_last(at_last_value));
  xnor_counter #(.COUNT(PER_BEAT)) lane_count (
      .clk(clk), .reset(reset), .step(coming), .index(lane), .at_last(at_last_lane));
  xnor_select #(.WIDTH(VALUE_BITS), .COUNT(PER_BEAT)) select (
      .word(tdata[PER_BEAT*VALUE_BITS-1:0]), .index(lane), .part(value));
  xnor_rom #(.WIDTH(LEVEL_BITS), .DEPTH(1 << VALUE_BITS), .FILE(LEVELS_FILE)) levels (
      .clk(clk), .fetch(coming), .address(value), .word(level));
endmodule
