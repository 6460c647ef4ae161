// The multiplier's second level of LUTs: each column's first triples, added in sixes.
(* keep_hierarchy = "yes" *)
module qt_gf128_sixes
  import qt_gf128_sum_pkg::*;
(
  input  logic     valid_i,
  input  triples_t triples_i,
  output sixes_t   sixes_o
);

  always_comb begin
    if (valid_i) sixes_o = add_in_sixes(triples_i);
    else sixes_o = '{default: 'x};
  end

endmodule
