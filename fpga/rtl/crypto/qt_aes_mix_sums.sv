// The sums that bring every bit of MixColumns and AddRoundKey down to one LUT.
(* keep_hierarchy = "yes" *)
module qt_aes_mix_sums
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter block_t Varying = '1  // the other bits are the same in all lanes
) (
  input  logic    valid_i,
  input  blocks_t state_i,
  output blocks_t sums_o
);

  always_comb begin
    if (valid_i) sums_o = mix_sums(state_i, Varying);
    else sums_o = 'x;
  end

endmodule
