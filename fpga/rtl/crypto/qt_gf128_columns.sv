// The multiplier's long multiplication: the column sums of four products, one step later.
(* keep_hierarchy = "yes" *)
module qt_gf128_columns
  import qt_gf128_pkg::*;
  import qt_gf128_sum_pkg::*;
(
  input  logic     clk_i,
  input  logic     step_i,
  input  logic     clear_i,
  input  factors_t left_i,
  input  factors_t right_i,
  output columns_t columns_o
);

  triples_t triple_sums;
  sixes_t six_sums;

  qt_gf128_triples u_triples (.valid_i(step_i), .left_i, .right_i, .triples_o(triple_sums));
  qt_gf128_sixes u_sixes (.valid_i(step_i), .triples_i(triple_sums), .sixes_o(six_sums));

  always_ff @(posedge clk_i) begin
    if (clear_i) columns_o <= '{default: '0};
    else if (step_i) columns_o <= add_the_rest(triple_sums, six_sums);
  end

endmodule
