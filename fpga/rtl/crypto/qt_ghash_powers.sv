// Gives H^0 to H^12 in turn, a byte of H per cycle, and then forgets H. It has a small multiplier
// of its own so that loading a key takes no turn on the ones that carry traffic.
(* keep_hierarchy = "yes" *)
module qt_ghash_powers
  import qt_gcm_pkg::*;
  import qt_gf128_pkg::*;
(
  input  logic      clk_i,
  input  logic      reset_i,
  input  logic      start_i,
  input  element_t  hash_key_i,  // with start_i
  output logic      valid_o,
  output exponent_t exponent_o,
  output spread_t   power_o
);

  logic busy_q;
  logic [4:0] cycle_q;  // a product takes cycles 0 to 15, and cycle 16 moves on to the next
  exponent_t exponent_q;
  element_t hash_key_q, power_q, product_q;

  wire next_power = cycle_q[4];

  // One step of Horner's rule: product * x^8 + factor * digit.
  function automatic element_t multiply_add(element_t product, element_t factor, logic [7:0] digit);
    wide_t wide = {product, 128'd0} >> 8;
    for (int n = 0; n < 8; n++) wide ^= {factor & {128{digit[7-n]}}, 128'd0} >> n;
    return reduce(prepare(wide));
  endfunction

  always_ff @(posedge clk_i) begin
    valid_o <= busy_q && cycle_q == '0;
    if (busy_q) begin
      cycle_q <= next_power ? '0 : cycle_q + 1'b1;
      if (next_power) exponent_q <= exponent_q + 1'b1;
      if (exponent_q == exponent_t'(HighestPower)) busy_q <= 1'b0;
    end else begin
      busy_q <= start_i;
      cycle_q <= '0;
      exponent_q <= '0;
    end
    exponent_o <= exponent_q;
    if (reset_i) {busy_q, valid_o} <= '0;
  end

  always_ff @(posedge clk_i) begin
    if (busy_q) begin
      power_o <= spread(power_q);
      if (next_power) begin
        power_q <= product_q;
        product_q <= '0;
      end else begin
        product_q <= multiply_add(product_q, power_q, hash_key_q[7:0]);
        hash_key_q <= {hash_key_q[7:0], hash_key_q[127:8]};
      end
    end else begin
      power_o <= '0;
      power_q <= One;
      product_q <= '0;
      hash_key_q <= start_i ? hash_key_i : '0;
    end
  end

endmodule
