// A full round of the equivalent inverse cipher on one block, in one cycle.
(* keep_hierarchy = "yes" *)
module qt_aes_inverse_round
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
(
  input  logic   clk_i,
  input  logic   valid_i,
  input  block_t key_i,
  input  block_t state_i,
  output block_t state_o
);

  block_t shifted, prepared, sums;

  qt_aes_unsub_bytes u_unsub_bytes (.valid_i, .state_i, .state_o(shifted));
  qt_aes_unmix_sums u_sums (.valid_i, .state_i(shifted), .state_o(prepared), .sums_o(sums));

  always_ff @(posedge clk_i) if (valid_i) state_o <= mix_and_add(prepared, sums, key_i);

endmodule
