// SubBytes and ShiftRows on every lane: one level of LUTs, 32 for each S-box.
(* keep_hierarchy = "yes" *)
module qt_aes_sub_bytes
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter int Blocks = Lanes,
  parameter block_t Varying = '1  // the other bits are the same in all lanes
) (
  input  logic                valid_i,
  input  block_t [Blocks-1:0] state_i,
  output block_t [Blocks-1:0] state_o
);

  always_comb begin
    if (valid_i) begin
      for (int n = 0; n < Blocks; n++) state_o[n] = sub_bytes(beside(state_i[n], state_i[0], Varying));
    end else begin
      state_o = 'x;
    end
  end

endmodule
