// SubBytes and ShiftRows on every lane: one level of LUTs, 32 for each S-box.
(* keep_hierarchy = "yes" *)
module qt_aes_sub_bytes
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter block_t Varying = '1  // the other bits are the same in all lanes
) (
  input  logic    valid_i,
  input  blocks_t state_i,
  output blocks_t state_o
);

  always_comb begin
    if (valid_i) state_o = sub_bytes(state_i, Varying);
    else state_o = 'x;
  end

endmodule
