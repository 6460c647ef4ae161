// A round on one column, in either direction, but for ShiftRows and AddRoundKey.
//
// The inverse cipher borrows the forward S-boxes and MixColumns: undoing the affine map on both
// sides of an S-box inverts it, and InvMixColumns is MixColumns after a far smaller matrix.
module qt_compact_aes_column
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
(
    input  logic    decrypt_i,
    input  logic    mix_i,
    input  column_t rows_i,
    output column_t rows_o
);

  column_t affine, looked_up, substituted, unmixed, sums;

  qt_compact_aes_affine u_before (.undo_i(decrypt_i), .rows_i, .rows_o(affine));
  qt_aes_sub_column u_sboxes (.valid_i(1'b1), .rows_i(affine), .rows_o(looked_up));
  qt_compact_aes_affine u_after (.undo_i(decrypt_i), .rows_i(looked_up), .rows_o(substituted));

  qt_aes_column_sums u_sums (
      .valid_i(1'b1),
      .rows_i (decrypt_i ? substituted ^ unmix_terms(substituted) : substituted),
      .rows_o (unmixed),
      .sums_o (sums)
  );

  assign rows_o = mix_i ? mix_column(unmixed, sums) : substituted;

endmodule
