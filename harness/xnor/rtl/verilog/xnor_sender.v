// Sends the last layer's popcounts P as scores on AXI4-Stream, one in each cycle: P << SHIFT, less
// OFFSET. The values after the first SCORES are padding, and 0.
module xnor_sender #(
    parameter integer SUM_BITS = 2,
    parameter integer PER_WORD = 1,
    parameter integer WORDS = 1,
    parameter integer SCORES = 1,
    parameter integer SHIFT = 0,
    parameter [63:0] OFFSET = 0,
    parameter integer VALUES = 1,
    parameter integer VALUE_BITS = 16,
    parameter integer PER_BEAT = 1,
    parameter integer BEAT_BITS = 16,
    parameter integer ADDRESS_BITS = WORDS > 1 ? $clog2(WORDS) : 1
) (
    input wire clk,
    input wire reset,

    input  wire                         may_start,
    input  wire                         ends_packet,
    output wire                         fetch,
    output wire [     ADDRESS_BITS-1:0] address,
    input  wire [PER_WORD*SUM_BITS-1:0] word,
    output wire                         done,

    output wire [BEAT_BITS-1:0] tdata,
    output reg                  tvalid,
    input  wire                 tready,
    output wire                 tlast
);
  localparam integer LANE_BITS = PER_WORD > 1 ? $clog2(PER_WORD) : 1;
  localparam integer INDEX_BITS = $clog2(VALUES + 1);

  wire running, at_last_lane, at_last_value, at_end_of_beat, unused_at_last_word;
  wire [LANE_BITS-1:0] next_lane;
  wire [INDEX_BITS-1:0] index;
  wire [SUM_BITS-1:0] sum;
  wire [PER_BEAT*VALUE_BITS-1:0] values;
  reg [LANE_BITS-1:0] lane;
  reg has_sum, is_padding, is_last_sum, is_last_beat;

  // Both stages stand still while a beat waits.
  wire advance = !tvalid || tready;
  wire [63:0] score = ({{64 - SUM_BITS{1'b0}}, sum} << SHIFT) - OFFSET;
  wire unused_sign_bits = &score[63:VALUE_BITS-1];

  assign fetch = running && advance;
  assign done = tvalid && tready && is_last_beat;
  assign tlast = is_last_beat && ends_packet;
  assign tdata = {{BEAT_BITS - PER_BEAT * VALUE_BITS{1'b0}}, values};

  always @(posedge clk) begin
    if (advance) begin
      has_sum <= running;
      lane <= next_lane;
      is_padding <= index >= SCORES[INDEX_BITS-1:0];
      is_last_sum <= at_last_value;
      tvalid <= has_sum && at_end_of_beat;
      is_last_beat <= is_last_sum;
    end
    if (reset) {has_sum, tvalid} <= 0;
  end

  xnor_turn turn (
      .clk(clk), .reset(reset), .may_start(may_start), .last_step(fetch && at_last_value),
      .done(done), .running(running));
  xnor_counter #(.COUNT(VALUES), .BITS(INDEX_BITS)) value_count (
      .clk(clk), .reset(reset), .step(fetch), .index(index), .at_last(at_last_value));
  xnor_counter #(.COUNT(PER_WORD)) lane_count (
      .clk(clk), .reset(reset || done), .step(fetch), .index(next_lane), .at_last(at_last_lane));
  xnor_counter #(.COUNT(WORDS)) word_count (
      .clk(clk), .reset(reset || done), .step(fetch && at_last_lane), .index(address),
      .at_last(unused_at_last_word));
  xnor_select #(.WIDTH(SUM_BITS), .COUNT(PER_WORD)) select (.word(word), .index(lane), .part(sum));
  xnor_every #(.COUNT(PER_BEAT)) beat_count (
      .clk(clk), .reset(reset), .step(has_sum && advance), .at_last(at_end_of_beat));
  xnor_shift #(.WIDTH(VALUE_BITS), .COUNT(PER_BEAT)) gather_beat (
      .clk(clk), .push(has_sum && advance),
      .item(is_padding ? {VALUE_BITS{1'b0}} : score[VALUE_BITS-1:0]), .items(values));
endmodule
