// The sums that bring every bit of MixColumns and AddRoundKey down to one LUT.
(* keep_hierarchy = "yes" *)
module qt_aes_mix_sums
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter int Blocks = Lanes,
  parameter block_t Varying = '1  // the other bits are the same in all lanes
) (
  input  logic                valid_i,
  input  block_t [Blocks-1:0] state_i,
  output block_t [Blocks-1:0] sums_o
);

  always_comb begin
    if (valid_i) begin
      for (int n = 0; n < Blocks; n++) sums_o[n] = mix_sums(beside(state_i[n], state_i[0], Varying));
    end else begin
      sums_o = 'x;
    end
  end

endmodule
