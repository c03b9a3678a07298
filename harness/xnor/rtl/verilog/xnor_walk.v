// The addresses of nested loops: FIRST plus each loop's index times its stride, with no multiplier.
module xnor_walk #(
    parameter integer LOOPS = 1,
    // 32 bits for each loop, the outermost first.
    parameter [32*LOOPS-1:0] COUNTS = 2,
    parameter [32*LOOPS-1:0] STRIDES = 1,
    parameter integer FIRST = 0,
    parameter integer BITS = 1
) (
    input  wire            clk,
    input  wire            reset,
    input  wire            step,
    output reg  [BITS-1:0] address,
    output wire            at_last
);
  // When a loop moves on, those inside it go back to their beginning.
  function [32*LOOPS-1:0] jumps_of(input [32*LOOPS-1:0] strides);
    integer at;
    reg [31:0] walked;
    begin
      walked = 0;
      for (at = 0; at < LOOPS; at = at + 1) begin
        jumps_of[32*at+:32] = strides[32*at+:32] - walked;
        walked = walked + strides[32*at+:32] * (COUNTS[32*at+:32] - 1);
      end
    end
  endfunction
  localparam [32*LOOPS-1:0] JUMPS = jumps_of(STRIDES);

  wire [LOOPS-1:0] ending;
  wire [LOOPS:0] carries = {ending, 1'b1};
  assign at_last = &carries;

  genvar loop;
  generate
    for (loop = 0; loop < LOOPS; loop = loop + 1) begin : loops
      xnor_every #(.COUNT(COUNTS[32*loop+:32])) every (
          .clk(clk), .reset(reset), .step(step && &carries[loop:0]), .at_last(ending[loop]));
    end
  endgenerate

  function [BITS-1:0] jump(input [LOOPS-1:0] ended);
    integer at;
    begin
      jump = 0;
      for (at = LOOPS - 1; at >= 0; at = at - 1) if (!ended[at]) jump = JUMPS[32*at+:BITS];
    end
  endfunction

  always @(posedge clk)
    if (reset || step && at_last) address <= FIRST[BITS-1:0];
    else if (step) address <= address + jump(ending);
endmodule
