// A round of the cipher or of its equivalent inverse, on a column whose rows are already shifted.
// It has no register.
(* keep_hierarchy = "yes" *)
module qt_aes_column_round
  import qt_aes_pkg::*;
#(
  parameter bit Inverse = 0,
  parameter bit Last = 0
) (
  input  logic    valid_i,
  input  column_t key_i,
  input  column_t rows_i,
  output column_t rows_o
);

  column_t substituted;

  qt_aes_sub_column #(Inverse) u_sub (.valid_i, .rows_i, .rows_o(substituted));

  if (Last) begin : gen_last
    assign rows_o = substituted ^ key_i;
  end else begin : gen_full
    column_t rows, sums;

    qt_aes_column_sums #(Inverse) u_sums (
      .valid_i,
      .rows_i(substituted),
      .rows_o(rows),
      .sums_o(sums)
    );

    always_comb begin
      if (valid_i) rows_o = mix_column(rows, sums) ^ key_i;
      else rows_o = 'x;
    end
  end

endmodule
