// FL on the left half and its inverse on the right, on every lane in one cycle.
(* keep_hierarchy = "yes" *)
module qt_camellia_fl
  import qt_gcm_pkg::*;
  import qt_camellia_pkg::*;
(
  input  logic    clk_i,
  input  logic    valid_i,
  input  half_t   left_key_i,
  input  half_t   right_key_i,
  input  half_t   last_round_key_i,  // to take out of the right half
  input  half_t   next_round_key_i,  // to put into the left half
  input  halves_t left_i,
  input  halves_t right_i,
  output halves_t left_o,
  output halves_t right_o
);

  // FL is these two steps, and its inverse is the same two in the other order.
  function automatic half_t and_step(half_t half, logic [31:0] key);
    logic [31:0] masked = half[63:32] & key;
    return {half[63:32], half[31:0] ^ {masked[30:0], masked[31]}};
  endfunction

  function automatic half_t or_step(half_t half, logic [31:0] key);
    return {half[63:32] ^ (half[31:0] | key), half[31:0]};
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        automatic half_t left = and_step(left_i[lane], left_key_i[63:32]);
        automatic half_t right = or_step(right_i[lane] ^ last_round_key_i, right_key_i[31:0]);
        left_o[lane] <= or_step(left, left_key_i[31:0]) ^ next_round_key_i;
        right_o[lane] <= and_step(right, right_key_i[63:32]);
      end
    end
  end

endmodule
