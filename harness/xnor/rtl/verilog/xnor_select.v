// One of a word's COUNT parts. Parts of an odd width go through an array, because an index times
// such a width would be synthesised as a multiplier.
module xnor_select #(
    parameter integer WIDTH = 1,
    parameter integer COUNT = 1,
    parameter integer INDEX_BITS = COUNT > 1 ? $clog2(COUNT) : 1
) (
    input  wire [COUNT*WIDTH-1:0] word,
    input  wire [ INDEX_BITS-1:0] index,
    output wire [      WIDTH-1:0] part
);
  genvar at;
  generate
    if (WIDTH == 1 << $clog2(WIDTH)) begin : by_shifting
      assign part = word[index*WIDTH+:WIDTH];
    end else begin : by_array
      wire [WIDTH-1:0] parts[0:COUNT-1];
      for (at = 0; at < COUNT; at = at + 1) begin : spread
        assign parts[at] = word[at*WIDTH+:WIDTH];
      end
      assign part = parts[index];
    end
  endgenerate
endmodule
