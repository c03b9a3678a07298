// Max pooling of SIZE results in a row. Data comes a cycle after its `coming`.
//
// After the threshold a maximum is an OR, or an AND for a filter whose batch norm has a negative
// scale. The file marks those. The filters change after every POOLS results, in PASSES.
module xnor_pool #(
    parameter integer NEURONS = 1,
    parameter integer SIZE = 4,
    parameter integer POOLS = 1,
    parameter integer PASSES = 1,
    parameter NEEDS_ALL_FILE = ""
) (
    input  wire               clk,
    input  wire               reset,
    input  wire               bits_coming,
    input  wire [NEURONS-1:0] bits,
    output wire               pooled_coming,
    output reg  [NEURONS-1:0] pooled
);
  reg has_bits, is_first;
  wire at_last;
  wire [NEURONS-1:0] needs_all;

  assign pooled_coming = has_bits && at_last;

  always @(posedge clk) begin
    has_bits <= !reset && bits_coming;
    if (reset || has_bits) is_first <= reset || at_last;
    if (has_bits) pooled <= is_first ? bits : pooled & bits | ~needs_all & (pooled | bits);
  end

  xnor_every #(.COUNT(SIZE)) count (.clk(clk), .reset(reset), .step(has_bits), .at_last(at_last));
  xnor_constants #(
      .WIDTH(NEURONS), .PASSES(PASSES), .REPEATS(POOLS * SIZE), .FILE(NEEDS_ALL_FILE)
  ) needs_all_table (.clk(clk), .reset(reset), .fetch(bits_coming), .word(needs_all));
endmodule
