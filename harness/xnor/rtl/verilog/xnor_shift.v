// The latest COUNT items, with the oldest in the lowest bits.
module xnor_shift #(
    parameter integer WIDTH = 1,
    parameter integer COUNT = 1
) (
    input  wire                   clk,
    input  wire                   push,
    input  wire [      WIDTH-1:0] item,
    output reg  [COUNT*WIDTH-1:0] items
);
  generate
    if (COUNT > 1) begin : several
      always @(posedge clk) if (push) items <= {item, items[COUNT*WIDTH-1:WIDTH]};
    end else begin : one
      always @(posedge clk) if (push) items <= item;
    end
  endgenerate
endmodule
