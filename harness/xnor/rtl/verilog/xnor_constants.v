// Plays a table in the order in which a layer needs it: each of its PASSES has WORDS words, which
// are played REPEATS times. A word comes a cycle after `fetch`.
module xnor_constants #(
    parameter integer WIDTH = 1,
    parameter integer PASSES = 1,
    parameter integer REPEATS = 1,
    parameter integer WORDS = 1,
    parameter integer IN_BLOCK_RAM = 0,
    parameter FILE = ""
) (
    input  wire             clk,
    input  wire             reset,
    input  wire             fetch,
    output wire [WIDTH-1:0] word
);
  localparam integer DEPTH = PASSES * WORDS;
  localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;

  function [95:0] loops(input [31:0] outer, input [31:0] middle, input [31:0] inner);
    loops = {outer, middle, inner};
  endfunction

  wire [ADDRESS_BITS-1:0] address;
  wire unused_at_last;

  xnor_walk #(
      .LOOPS(3),
      .COUNTS(loops(PASSES, REPEATS, WORDS)),
      .STRIDES(loops(WORDS, 0, 1)),
      .BITS(ADDRESS_BITS)
  ) walk (.clk(clk), .reset(reset), .step(fetch), .address(address), .at_last(unused_at_last));

  xnor_rom #(.WIDTH(WIDTH), .DEPTH(DEPTH), .IN_BLOCK_RAM(IN_BLOCK_RAM), .FILE(FILE)) rom (
      .clk(clk), .fetch(fetch), .address(address), .word(word));
endmodule
