// Reads a store in the order of a table, for a stream that does not bring pixel after pixel.
module xnor_reorder #(
    parameter integer VALUES = 2,
    parameter PLACES_FILE = "",
    parameter integer ADDRESS_BITS = VALUES > 1 ? $clog2(VALUES) : 1
) (
    input  wire                    clk,
    input  wire                    reset,
    input  wire                    may_start,
    output reg                     fetch,
    output wire [ADDRESS_BITS-1:0] address,
    input  wire                    done
);
  wire running, at_last;
  wire [ADDRESS_BITS-1:0] index;

  always @(posedge clk) fetch <= !reset && running;

  xnor_turn turn (
      .clk(clk), .reset(reset), .may_start(may_start), .last_step(at_last), .done(done),
      .running(running));
  xnor_counter #(.COUNT(VALUES)) value_count (
      .clk(clk), .reset(reset), .step(running), .index(index), .at_last(at_last));
  xnor_rom #(.WIDTH(ADDRESS_BITS), .DEPTH(VALUES), .IN_BLOCK_RAM(1), .FILE(PLACES_FILE)) places (
      .clk(clk), .fetch(running), .address(index), .word(address));
endmodule
