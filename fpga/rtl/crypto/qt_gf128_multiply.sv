// The sum of four products and an addend in GF(2^128), in a pipeline that moves only on step_i.
// Each right factor comes spread, one step after its left factor. The sum shows after three steps.
(* keep_hierarchy = "yes" *)
module qt_gf128_multiply
  import qt_gf128_pkg::*;
  import qt_gf128_sum_pkg::*;
(
  input  logic     clk_i,
  input  logic     step_i,
  input  logic     clear_i,  // fills the pipeline with zeros
  input  element_t left_i[Products],
  input  factors_t right_i,
  input  element_t addend_i,  // with the left factors
  output element_t sum_o
);

  factors_t left_q;
  columns_t columns_q;
  element_t addend_q[2];
  wide_t wide_q;

  qt_gf128_columns u_columns (
    .clk_i,
    .step_i,
    .clear_i,
    .left_i   (left_q),
    .right_i,
    .columns_o(columns_q)
  );

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      left_q <= '{default: '0};
      addend_q <= '{default: '0};
      wide_q <= '0;
    end else if (step_i) begin
      wide_q <= prepare(gather_columns(columns_q)) ^ {addend_q[1], 128'd0};
      for (int n = 0; n < Products; n++) left_q[n] <= spread(left_i[n]);
      addend_q[1] <= addend_q[0];
      addend_q[0] <= addend_i;
    end
  end

  assign sum_o = reduce(wide_q);

endmodule
