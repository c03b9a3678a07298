// A stage's turn at one image. It is `running` from the cycle after it may start until its last
// step, and takes no other image until this one is `done`.
module xnor_turn (
    input  wire clk,
    input  wire reset,
    input  wire may_start,
    input  wire last_step,
    input  wire done,
    output reg  running
);
  reg  busy;
  wire start = may_start && !busy;

  always @(posedge clk) begin
    busy <= !reset && (start || busy && !done);
    running <= !reset && (start || running && !last_step);
  end
endmodule
