// Reads a layer's windows from a store, one of a word's SLICES in each cycle.
//
// The loops visit all the windows under one pooled pixel in a row, so pooling needs no buffer.
module xnor_reader #(
    parameter integer SLICE_BITS = 1,
    parameter integer SLICES = 1,
    parameter integer LOOPS = 1,
    parameter [32*LOOPS-1:0] COUNTS = 1,
    parameter [32*LOOPS-1:0] STRIDES = 1,
    parameter integer FIRST = 0,
    parameter integer ADDRESS_BITS = 1
) (
    input wire clk,
    input wire reset,

    input  wire                         may_start,
    output wire                         fetch,
    output wire [     ADDRESS_BITS-1:0] address,
    input  wire [SLICES*SLICE_BITS-1:0] word,

    output reg                   coming,
    output reg  [SLICE_BITS-1:0] values,
    input  wire                  done
);
  localparam integer INDEX_BITS = SLICES > 1 ? $clog2(SLICES) : 1;

  wire running, at_last_slice, at_last_word;
  wire [INDEX_BITS-1:0] next_slice;
  reg [INDEX_BITS-1:0] slice;
  wire [SLICE_BITS-1:0] selected;

  assign fetch = running && next_slice == 0;

  always @(posedge clk) begin
    coming <= !reset && running;
    slice  <= next_slice;
    if (coming) values <= selected;
  end

  xnor_turn turn (
      .clk(clk), .reset(reset), .may_start(may_start), .last_step(at_last_slice && at_last_word),
      .done(done), .running(running));
  xnor_counter #(.COUNT(SLICES)) slice_count (
      .clk(clk), .reset(reset), .step(running), .index(next_slice), .at_last(at_last_slice));
  xnor_walk #(
      .LOOPS(LOOPS), .COUNTS(COUNTS), .STRIDES(STRIDES), .FIRST(FIRST), .BITS(ADDRESS_BITS)
  ) walk (
      .clk(clk), .reset(reset), .step(running && at_last_slice), .address(address),
      .at_last(at_last_word));
  xnor_select #(.WIDTH(SLICE_BITS), .COUNT(SLICES)) select (
      .word(word), .index(slice), .part(selected));
endmodule
