// InvSubBytes and InvShiftRows on one block: one level of LUTs, 32 for each S-box.
(* keep_hierarchy = "yes" *)
module qt_aes_unsub_bytes
  import qt_gcm_pkg::*;
  import qt_aes_inverse_pkg::*;
(
  input  logic   valid_i,
  input  block_t state_i,
  output block_t state_o
);

  always_comb begin
    if (valid_i) state_o = unsub_bytes(state_i);
    else state_o = 'x;
  end

endmodule
