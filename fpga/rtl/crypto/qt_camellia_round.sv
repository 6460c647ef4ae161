// A Feistel round on every lane, in one cycle and three levels of LUTs. The left half comes with
// this round's key in it; key_i takes the last round's out of the right half, and puts in the next.
(* keep_hierarchy = "yes" *)
module qt_camellia_round
  import qt_gcm_pkg::*;
  import qt_camellia_pkg::*;
#(
  parameter half_t Varying = '1  // the other bits of left_i are the same in all lanes
) (
  input  logic    clk_i,
  input  logic    valid_i,
  input  half_t   key_i,
  input  halves_t left_i,
  input  halves_t right_i,
  output halves_t left_o,
  output halves_t right_o
);

  halves_t substituted;
  logic [Lanes-1:0][15:0] sums;

  qt_camellia_sboxes #(
    .Varying(Varying)
  ) u_sboxes (
    .valid_i,
    .halves_i(left_i),
    .halves_o(substituted)
  );

  qt_camellia_sums u_sums (.valid_i, .halves_i(substituted), .sums_o(sums));

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      left_o <= permute_lanes(substituted, sums) ^ right_i ^ {Lanes{key_i}};
      right_o <= left_i;
    end
  end

endmodule
