// The seven sums per column that bring every bit of MixColumns and AddRoundKey down to one LUT: in
// TopBits, each row plus the next; in CarriedBits, all four rows.
(* keep_hierarchy = "yes" *)
module qt_aes_mix_sums
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter logic [3:0] Varying = '1  // the other columns are the same in all lanes
) (
  input  logic    valid_i,
  input  blocks_t state_i,
  output blocks_t sums_o
);

  always_comb begin
    sums_o = 'x;
    if (valid_i) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        for (int column = 0; column < 4; column++) begin
          automatic column_t rows = state_i[Varying[column]?lane : 0][32*column+:32];
          automatic column_t pairs = rows ^ next_row(rows);
          sums_o[lane][32*column+:32] = pairs & TopBits | (pairs ^ opposite_row(pairs)) & CarriedBits;
        end
      end
    end
  end

endmodule
