// Takes the 512-bit key a word at a time, expands both halves, and hands out their round keys.
//
// An erasure hands out those of the zero key. Meanwhile scrub_o has the caller run zeros through
// every register and memory that the old key reached.
module qt_xts_keys
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
  import qt_xts_pkg::*;
  import qt_xts_regs_codes_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic        write_i,
    input  logic [31:0] word_i,
    input  logic        erase_i,
    output key_state_e  state_o,

    output key_word_t encrypt_o,
    output key_word_t decrypt_o,
    output key_word_t tweak_o,
    output logic      scrub_o,
    output logic      scrub_edge_o  // its first and its last cycle
);

  // The timer's steps. The pause lets the bridge drop its blocks before any round key changes.
  localparam logic [9:0] Pause = 10'd8;
  localparam logic [9:0] Half = 10'd128;
  localparam logic [9:0] Loaded = Pause + 2 * Half;
  localparam logic [9:0] Scrubbed = '1;

  logic [15:0][31:0] staged_q;
  logic [3:0] words_q;
  logic differ_q;
  logic [9:0] timer_q;
  logic start_q, shift_q, second_q;

  wire timed = state_o inside {KeyStateErasing, KeyStateLoading};
  wire takes = write_i && state_o == KeyStateEmpty;
  wire differs = words_q[3] && word_i != staged_q[8];

  always_ff @(posedge clk_i) begin
    if (takes) begin
      words_q <= words_q + 1'b1;
      if (differs) differ_q <= 1'b1;
      if (words_q == '1) state_o <= differ_q || differs ? KeyStateLoading : KeyStateRefused;
    end

    {start_q, shift_q, scrub_edge_o} <= '0;
    if (timed) begin
      timer_q <= timer_q + 1'b1;
      start_q <= timer_q inside {Pause, Pause + Half};
      shift_q <= timer_q < 2 * Half && timer_q[6:3] == 4'd2;  // eight words, after each start
      if (timer_q == Pause + Half) second_q <= 1'b1;
      if (state_o == KeyStateLoading) begin
        if (timer_q == Loaded) state_o <= KeyStateReady;
      end else begin
        scrub_edge_o <= timer_q inside {Pause, Scrubbed - 10'd1};
        if (timer_q == Pause) scrub_o <= 1'b1;
        if (timer_q == Scrubbed) {state_o, scrub_o, second_q} <= {KeyStateEmpty, 2'b00};
      end
    end

    if (rst_i || (erase_i && state_o != KeyStateErasing)) begin
      state_o <= KeyStateErasing;
      {words_q, differ_q, timer_q, start_q, second_q, scrub_o} <= '0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (takes || shift_q) staged_q <= {takes ? word_i : 32'b0, staged_q[15:1]};
    if (state_o inside {KeyStateErasing, KeyStateRefused}) staged_q <= '0;
  end

  // ---- A round key comes every eight cycles, and leaves in four

  logic [Rounds:0] expanded;
  block_t round_key;
  logic [1:0] unused_pairs;
  logic unused_done;

  qt_aes_key_expand u_expand (
      .clk_i,
      .reset_i        (timer_q < Pause),
      .start_i        (start_q),
      .variant_i      (4'd2),
      .key_i          (staged_q[7:0]),
      .write_o        (expanded),
      .round_key_o    (round_key),
      .skipped_pairs_o(unused_pairs),
      .done_o         (unused_done)
  );

  column_t [3:0] columns_q;
  logic sending_q;
  logic [3:0] round_q;
  logic [1:0] column_q;

  always_ff @(posedge clk_i) begin
    if (timed) begin : hand_out
      column_t newest;
      block_t words;
      if (sending_q) {round_q, column_q} <= {round_q, column_q} + 1'b1;
      if (column_q == '1) sending_q <= 1'b0;
      if (expanded != '0) {sending_q, columns_q} <= {1'b1, round_key};
      if (start_q || timer_q < Pause) {sending_q, round_q, column_q} <= '0;

      words = {columns_q[column_q], encrypt_o.words[3:1]};
      encrypt_o <= {sending_q && !second_q, round_q, column_q, words};
      tweak_o <= {sending_q && second_q, round_q, column_q, words};

      newest = encrypt_o.words[3];
      if (!(encrypt_o.round inside {4'd0, 4'(Rounds)})) newest = unmix_column(newest);
      words = {newest, decrypt_o.words[3:1]};
      decrypt_o <= {encrypt_o.valid, 4'(Rounds) - encrypt_o.round, encrypt_o.column, words};
    end else begin
      columns_q <= '0;
      encrypt_o <= '0;
      tweak_o <= '0;
      decrypt_o <= '0;
    end
  end

endmodule
