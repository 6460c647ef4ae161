// What mix_and_add takes to give InvMixColumns of a block, in two levels of LUTs.
(* keep_hierarchy = "yes" *)
module qt_aes_unmix_sums
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
(
  input  logic   valid_i,
  input  block_t state_i,
  output block_t state_o,
  output block_t sums_o
);

  always_comb begin
    if (valid_i) begin
      state_o = add_unmix_terms(state_i);
      sums_o = mix_sums(state_o);
    end else begin
      state_o = 'x;
      sums_o = 'x;
    end
  end

endmodule
