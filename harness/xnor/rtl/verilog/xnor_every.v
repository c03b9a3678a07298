// Marks the last of every COUNT steps.
module xnor_every #(
    parameter integer COUNT = 2
) (
    input  wire clk,
    input  wire reset,
    input  wire step,
    output wire at_last
);
  wire [(COUNT > 1 ? $clog2(COUNT) : 1)-1:0] unused_index;

  xnor_counter #(.COUNT(COUNT)) counter (
      .clk(clk), .reset(reset), .step(step), .index(unused_index), .at_last(at_last));
endmodule
