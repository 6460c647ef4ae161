// GHASH, a block every four cycles: Horner's rule over the words of H, last word first.
module qt_sdls_ghash
  import qt_gcm_pkg::*;
  import qt_gf128_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic clear_i,

    output logic [1:0]  key_column_o,
    input  logic [31:0] key_word_i,

    input  logic   valid_i,
    output logic   ready_o,
    input  block_t block_i,

    output logic   idle_o,
    output block_t hash_o   // while idle
);

  typedef struct packed {
    logic       busy;
    logic [1:0] column;
  } state_t;

  // sum * x^32 + factor * word
  function automatic element_t multiply_add(element_t sum, element_t factor, logic [31:0] word);
    /* verilator no_inline_task */
    columns_t columns = '{default: '0};
    spread_t digits = spread(factor);
    for (int a = 0; a < 4; a++) begin
      digit_t digit = spread_byte(word[8*a+:8]);
      for (int b = 0; b < Digits; b++) columns[Digits-4+a+b] ^= digit & digits[b];
    end
    return reduce(prepare(gather_columns(columns) ^ {32'd0, sum, 96'd0}));
  endfunction

  state_t d, q;
  element_t factor_q, sum_q;
  logic takes, finishes;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  assign finishes = q.busy && q.column == '0;
  assign ready_o = !q.busy || finishes;
  assign takes = valid_i && ready_o;
  assign {idle_o, key_column_o, hash_o} = {!q.busy, q.column, swap_bytes(factor_q)};
  assign d = '{busy: !clear_i && (valid_i || !ready_o), column: ready_o ? 2'd3 : q.column - 1'b1};

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      {factor_q, sum_q} <= '0;
    end else if (q.busy || takes) begin
      automatic element_t product = multiply_add(sum_q, factor_q, swap_word(key_word_i));
      sum_q <= ready_o ? '0 : product;
      if (ready_o) factor_q <= (q.busy ? product : factor_q) ^ (takes ? swap_bytes(block_i) : '0);
    end
  end

endmodule
