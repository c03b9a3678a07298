// A layer's NEURONS, which all see the same values. A window takes STEPS cycles, and after WINDOWS
// of them the neurons take on the next filters, in PASSES. Data comes a cycle after its `coming`.
//
// With thresholds, which stand for batch norm and sign, a result is a bit. Without, it is the sum.
module xnor_neurons #(
    parameter integer NEURONS = 1,
    parameter integer LANES = 1,
    parameter integer VALUE_BITS = 1,
    parameter integer SUM_BITS = 2,
    parameter integer STEPS = 1,
    parameter integer WINDOWS = 1,
    parameter integer PASSES = 1,
    parameter integer WEIGHTS_IN_BLOCK_RAM = 0,
    parameter WEIGHTS_FILE = "",
    parameter THRESHOLDS_FILE = "",
    parameter integer RESULT_BITS = THRESHOLDS_FILE != "" ? 1 : SUM_BITS
) (
    input  wire                           clk,
    input  wire                           reset,
    input  wire                           values_coming,
    input  wire [   LANES*VALUE_BITS-1:0] values,
    output reg                            results_coming,
    output reg  [NEURONS*RESULT_BITS-1:0] results
);
  reg has_values, has_groups, has_total, is_first_total;
  wire at_last_step;
  wire sums_coming = has_total && at_last_step;
  wire [NEURONS*LANES-1:0] weights;
  wire [SUM_BITS-1:0] sums[0:NEURONS-1];

  always @(posedge clk) begin
    has_values <= !reset && values_coming;
    has_groups <= !reset && has_values;
    has_total <= !reset && has_groups;
    results_coming <= !reset && sums_coming;
    if (reset || has_total) is_first_total <= reset || at_last_step;
  end

  xnor_every #(.COUNT(STEPS)) step_count (
      .clk(clk), .reset(reset), .step(has_total), .at_last(at_last_step));
  xnor_constants #(
      .WIDTH(NEURONS * LANES), .PASSES(PASSES), .REPEATS(WINDOWS), .WORDS(STEPS),
      .IN_BLOCK_RAM(WEIGHTS_IN_BLOCK_RAM), .FILE(WEIGHTS_FILE)
  ) weight_table (.clk(clk), .reset(reset), .fetch(values_coming), .word(weights));

  genvar at;
  generate
    for (at = 0; at < NEURONS; at = at + 1) begin : neurons
      xnor_neuron #(.LANES(LANES), .VALUE_BITS(VALUE_BITS), .SUM_BITS(SUM_BITS)) neuron (
          .clk(clk), .has_values(has_values), .has_groups(has_groups), .has_total(has_total),
          .is_first_total(is_first_total), .values(values), .weights(weights[at*LANES+:LANES]),
          .sum(sums[at]));
    end

    if (THRESHOLDS_FILE != "") begin : as_bits
      wire [NEURONS*SUM_BITS-1:0] thresholds;
      xnor_constants #(
          .WIDTH(NEURONS * SUM_BITS), .PASSES(PASSES), .REPEATS(WINDOWS), .FILE(THRESHOLDS_FILE)
      ) threshold_table (.clk(clk), .reset(reset), .fetch(sums_coming), .word(thresholds));
      for (at = 0; at < NEURONS; at = at + 1) begin : compare
        always @(posedge clk)
          if (results_coming) results[at] <= sums[at] >= thresholds[at*SUM_BITS+:SUM_BITS];
      end
    end else begin : as_sums
      for (at = 0; at < NEURONS; at = at + 1) begin : keep
        always @(posedge clk) if (results_coming) results[at*SUM_BITS+:SUM_BITS] <= sums[at];
      end
    end
  endgenerate
endmodule
