// The multiplier's first level of LUTs: every product of two digits, added in threes by column.
(* keep_hierarchy = "yes" *)
module qt_gf128_triples
  import qt_gf128_sum_pkg::*;
(
  input  logic     valid_i,
  input  factors_t left_i,
  input  factors_t right_i,
  output triples_t triples_o
);

  always_comb begin
    if (valid_i) triples_o = add_in_threes(left_i, right_i);
    else triples_o = '{default: 'x};
  end

endmodule
