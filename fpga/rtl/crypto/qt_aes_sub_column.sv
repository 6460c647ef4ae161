// SubBytes or its inverse on one column: one level of LUTs.
(* keep_hierarchy = "yes" *)
module qt_aes_sub_column
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
#(
  parameter bit Inverse = 0
) (
  input  logic    valid_i,
  input  column_t rows_i,
  output column_t rows_o
);

  always_comb begin
    if (valid_i) rows_o = Inverse ? unsub_column(rows_i) : sub_column(rows_i);
    else rows_o = 'x;
  end

endmodule
