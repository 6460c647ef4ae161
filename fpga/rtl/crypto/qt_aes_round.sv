// A full AES round on every lane under one round key, in one cycle and three levels of LUTs.
(* keep_hierarchy = "yes" *)
module qt_aes_round
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
#(
  parameter int Blocks = Lanes,
  parameter block_t Varying = '1  // the other bits of state_i are the same in all lanes
) (
  input  logic                clk_i,
  input  logic                valid_i,
  input  block_t              key_i,
  input  block_t [Blocks-1:0] state_i,
  output block_t [Blocks-1:0] state_o
);

  function automatic block_t varying_columns();
    block_t columns = '0;
    for (int n = 0; n < 16; n++) columns[32*(n/4)+:32] |= {32{|Varying[8*shifted_from(n)+:8]}};
    return columns;
  endfunction

  localparam block_t Mixed = varying_columns();

  block_t [Blocks-1:0] shifted, sums;

  qt_aes_sub_bytes #(Blocks, Varying) u_sub_bytes (.valid_i, .state_i, .state_o(shifted));
  qt_aes_mix_sums #(Blocks, Mixed) u_sums (.valid_i, .state_i(shifted), .sums_o(sums));

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      for (int n = 0; n < Blocks; n++) begin
        state_o[n] <= mix_and_add(beside(shifted[n], shifted[0], Mixed),
                                  beside(sums[n], sums[0], Mixed), key_i);
      end
    end
  end

endmodule
