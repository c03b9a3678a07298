// Counts steps from 0 to COUNT - 1, and round again.
module xnor_counter #(
    parameter integer COUNT = 2,
    parameter integer BITS  = COUNT > 1 ? $clog2(COUNT) : 1
) (
    input  wire            clk,
    input  wire            reset,
    input  wire            step,
    output reg  [BITS-1:0] index,
    output wire            at_last
);
  localparam integer LAST = COUNT - 1;

  assign at_last = index == LAST[BITS-1:0];

  always @(posedge clk)
    if (reset || step && at_last) index <= 0;
    else if (step) index <= index + 1'b1;
endmodule
