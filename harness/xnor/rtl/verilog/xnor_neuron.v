// Adds up LANES values in each cycle, each one inverted where its weight bit is 0.
//
// For bits that is XNOR and popcount. For wider values, inverting is subtracting but for a constant,
// which the threshold takes up. The sum takes three cycles: groups, their total, the accumulator.
module xnor_neuron #(
    parameter integer LANES = 1,
    parameter integer VALUE_BITS = 1,
    parameter integer SUM_BITS = 2
) (
    input  wire                        clk,
    input  wire                        has_values,
    input  wire                        has_groups,
    input  wire                        has_total,
    input  wire                        is_first_total,
    input  wire [LANES*VALUE_BITS-1:0] values,
    input  wire [           LANES-1:0] weights,
    output reg  [        SUM_BITS-1:0] sum
);
  // Near the square root, so that both stages are about as deep.
  localparam integer GROUP = 1 << ($clog2(LANES) + 1) / 2;
  localparam integer GROUPS = (LANES + GROUP - 1) / GROUP;
  localparam integer LARGEST = (1 << VALUE_BITS) - 1;
  localparam integer GROUP_BITS = $clog2(GROUP * LARGEST + 1);
  localparam integer TOTAL_BITS = $clog2(LANES * LARGEST + 1);

  reg [GROUPS*GROUP_BITS-1:0] groups;
  reg [TOTAL_BITS-1:0] total;

  genvar group;
  generate
    for (group = 0; group < GROUPS; group = group + 1) begin : grouped
      localparam integer FROM = group * GROUP;
      localparam integer SIZE = LANES - FROM < GROUP ? LANES - FROM : GROUP;

      function [GROUP_BITS-1:0] sum_of(input [SIZE*VALUE_BITS-1:0] terms, input [SIZE-1:0] signs);
        integer at;
        begin
          sum_of = 0;
          for (at = 0; at < SIZE; at = at + 1)
            sum_of = sum_of + {
              {GROUP_BITS - VALUE_BITS{1'b0}},
              terms[at*VALUE_BITS+:VALUE_BITS] ~^ {VALUE_BITS{signs[at]}}
            };
        end
      endfunction

      always @(posedge clk)
        if (has_values)
          groups[group*GROUP_BITS+:GROUP_BITS] <=
              sum_of(values[FROM*VALUE_BITS+:SIZE*VALUE_BITS], weights[FROM+:SIZE]);
    end
  endgenerate

  function [TOTAL_BITS-1:0] total_of(input [GROUPS*GROUP_BITS-1:0] terms);
    integer at;
    begin
      total_of = 0;
      for (at = 0; at < GROUPS; at = at + 1)
        total_of = total_of + {{TOTAL_BITS - GROUP_BITS{1'b0}}, terms[at*GROUP_BITS+:GROUP_BITS]};
    end
  endfunction

  always @(posedge clk) if (has_groups) total <= total_of(groups);

  always @(posedge clk)
    if (has_total)
      sum <= (is_first_total ? {SUM_BITS{1'b0}} : sum) + {{SUM_BITS - TOTAL_BITS{1'b0}}, total};
endmodule
