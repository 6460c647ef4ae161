// The AES key schedule for all three key sizes, a word every two cycles.
//
// It always gives fifteen round keys, so a short key overwrites all of a long one. The last round
// has a place of its own, Rounds, whatever the size. Afterwards no register holds any of the key.
(* keep_hierarchy = "yes" *)
module qt_aes_key_expand
  import qt_aes_pkg::*;
(
  input logic         clk_i,
  input logic         reset_i,
  input logic         start_i,
  input logic [3:0]   variant_i,
  input logic [255:0] key_i,

  output logic [Rounds:0] write_o,  // the rounds that round_key_o is for
  output logic [127:0]    round_key_o,
  output logic [1:0]      skipped_pairs_o,  // of rounds, for this key size
  output logic            done_o  // with the last write
);

  logic busy_q;
  logic [6:0] cycle_q;
  logic [2:0] position_q;  // of the new word, modulo the key's length
  logic [7:0] constant_q;
  column_t [7:0] window_q;  // the latest words, as many as the key has, oldest first
  column_t newest_q, substituted_q;

  wire [3:0] round = cycle_q[6:3];
  wire [2:0] last_position = 3'd7 - {skipped_pairs_o, 1'b0};
  wire [3:0] last_round = 4'(Rounds) - {1'b0, skipped_pairs_o, 1'b0};

  always_ff @(posedge clk_i) begin
    write_o <= '0;
    done_o <= 1'b0;
    if (busy_q) begin
      cycle_q <= cycle_q + 1'b1;
      if (cycle_q[2:0] == '0) begin
        write_o <= {round == last_round, Rounds'(1) << round};
        done_o <= round == 4'(Rounds);
        busy_q <= round != 4'(Rounds);
      end
      if (cycle_q[0]) begin
        position_q <= position_q == last_position ? '0 : position_q + 1'b1;
        if (position_q == '0) constant_q <= times_x(constant_q);
      end
    end else if (start_i) begin
      busy_q <= 1'b1;
      cycle_q <= '0;
      position_q <= '0;
      constant_q <= 8'h01;
      skipped_pairs_o <= variant_i == Aes128 ? 2'd2 : variant_i == Aes192 ? 2'd1 : 2'd0;
    end
    if (reset_i) {busy_q, write_o, done_o} <= '0;
  end

  always_ff @(posedge clk_i) begin
    if (busy_q) begin
      automatic column_t word = newest_q;
      if (position_q == 3'd0) word = next_row(substituted_q) ^ 32'(constant_q);
      if (position_q == 3'd4 && skipped_pairs_o == '0) word = substituted_q;
      word ^= window_q[0];

      round_key_o <= window_q[3:0];
      substituted_q <= sub_column(newest_q);
      if (cycle_q[0]) begin
        newest_q <= word;
        window_q <= {word, window_q[7:1]};
        if (skipped_pairs_o[0]) window_q[5] <= word;
        if (skipped_pairs_o[1]) window_q[3] <= word;
      end
    end else if (start_i) begin
      window_q <= key_i;
      newest_q <= variant_i == Aes128 ? key_i[127:96]
                : variant_i == Aes192 ? key_i[191:160] : key_i[255:224];
    end else begin
      {window_q, newest_q, substituted_q, round_key_o} <= '0;
    end
  end

endmodule
