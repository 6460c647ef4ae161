// Undoes the S-box's affine map on four bytes, or passes them by: one LUT for each bit.
(* keep_hierarchy = "yes" *)
module qt_compact_aes_affine
  import qt_aes_pkg::*;
(
    input  logic    undo_i,
    input  column_t rows_i,
    output column_t rows_o
);

  for (genvar n = 0; n < 32; n += 8) begin : gen_row
    wire [14:2] twice = {rows_i[n+:7], rows_i[n+2+:6]};
    assign rows_o[n+:8] = undo_i ? twice[14:7] ^ twice[12:5] ^ twice[9:2] ^ 8'h05 : rows_i[n+:8];
  end

endmodule
