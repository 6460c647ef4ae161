// SubBytes and ShiftRows on every lane: one level of LUTs, 32 for each S-box.
(* keep_hierarchy = "yes" *)
module qt_aes_sub_bytes
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter logic [15:0] Varying = '1  // the other bytes are the same in all lanes
) (
  input  logic    valid_i,
  input  blocks_t state_i,
  output blocks_t state_o
);

  always_comb begin
    state_o = 'x;
    if (valid_i) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        for (int column = 0; column < 4; column++) begin
          automatic column_t word = '0;
          for (int row = 0; row < 4; row++) begin
            automatic int from = shifted_from(4 * column + row);
            word[8*row+:8] = Sbox[state_i[Varying[from]?lane : 0][8*from+:8]];
          end
          state_o[lane][32*column+:32] = word;
        end
      end
    end
  end

endmodule
