// What mix_column takes to give MixColumns, or its inverse, in one more level of LUTs.
(* keep_hierarchy = "yes" *)
module qt_aes_column_sums
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
#(
  parameter bit Inverse = 0
) (
  input  logic    valid_i,
  input  column_t rows_i,
  output column_t rows_o,
  output column_t sums_o
);

  always_comb begin
    if (valid_i) begin
      rows_o = Inverse ? rows_i ^ unmix_terms(rows_i) : rows_i;
      sums_o = column_sums(rows_o);
    end else begin
      {rows_o, sums_o} = 'x;
    end
  end

endmodule
