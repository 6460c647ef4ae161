// A full AES round on every lane under one round key, in one cycle and three levels of LUTs.
(* keep_hierarchy = "yes" *)
module qt_aes_round
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter logic [15:0] Varying = '1  // the other bytes of state_i are the same in all lanes
) (
  input  logic    clk_i,
  input  logic    valid_i,
  input  block_t  key_i,
  input  blocks_t state_i,
  output blocks_t state_o
);

  function automatic logic [3:0] varying_columns();
    logic [3:0] columns = '0;
    for (int n = 0; n < 16; n++) columns[n/4] |= Varying[shifted_from(n)];
    return columns;
  endfunction

  localparam logic [3:0] VaryingColumns = varying_columns();

  blocks_t shifted, sums;

  qt_aes_sub_bytes #(.Varying(Varying)) u_sub_bytes (.valid_i, .state_i, .state_o(shifted));
  qt_aes_mix_sums #(.Varying(VaryingColumns)) u_sums (.valid_i, .state_i(shifted), .sums_o(sums));

  // Each row becomes the sum of the other three, plus x times its sum with the next.
  function automatic column_t mix(column_t rows, column_t shared);
    column_t pairs = rows ^ next_row(rows);
    column_t others = (shared ^ rows) & CarriedBits
                    | (next_row(rows) ^ opposite_row(pairs)) & ~CarriedBits;
    column_t carries = shared & TopBits;
    carries |= carries >> 1;
    return others ^ (pairs & ~TopBits) << 1 ^ carries >> 3 ^ carries >> 6;
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        for (int column = 0; column < 4; column++) begin
          automatic int from = VaryingColumns[column] ? lane : 0;
          state_o[lane][32*column+:32] <= key_i[32*column+:32]
              ^ mix(shifted[from][32*column+:32], sums[from][32*column+:32]);
        end
      end
    end
  end

endmodule
