// The way out to one side: the cipher, and the queues that keep words and blocks in order.
//
// The cipher cannot stall. Its results have room because each one's tweak has.
module qt_xts_lane
  import qt_companion_pkg::*;
  import qt_sata_pkg::*;
  import qt_xts_pkg::*;
#(
    parameter bit Inverse = 0
) (
    input logic      clk_i,
    input logic      rst_i,
    input key_word_t key_i,

    input logic flush_i,         // drops all tokens, and breaks off a frame that is leaving
    input logic link_reset_i,    // with flush_i: passes the reset on
    input logic flush_blocks_i,
    input logic restart_i,       // drops an unfinished block
    input logic scrub_i,         // blocks go nowhere

    output logic   room_o,  // for a frame that is not data, or for more data
    input  logic   push_i,
    input  token_t token_i,
    input  logic   commit_i,
    input  logic   discard_i,

    input  logic        cipher_i,
    input  logic        ends_block_i,
    input  logic [31:0] word_i,
    input  logic [31:0] tweak_i,
    output logic        holds_blocks_o,

    output stream_t out_o,
    input  logic    out_ready_i
);

  logic token_valid, token_taken, tweak_valid, ciphered, result_valid, result_taken;
  token_t token;
  logic [31:0] tweak, ciphered_word, result;
  logic [5:0] tokens;
  logic [6:0] tweaks, unused_results;
  logic [2:0] unused_ready;

  qt_commit_fifo #(.data_t(token_t), .Depth(32)) u_tokens (
      .clk_i,
      .rst_i  (flush_i),
      .valid_i(push_i),
      .ready_o(unused_ready[0]),
      .data_i (token_i),
      .commit_i,
      .discard_i,
      .valid_o(token_valid),
      .ready_i(token_taken),
      .data_o (token),
      .level_o(tokens)
  );

  qt_commit_fifo #(.data_t(logic [31:0]), .Depth(64)) u_tweaks (
      .clk_i,
      .rst_i    (flush_blocks_i),
      .valid_i  (cipher_i),
      .ready_o  (unused_ready[1]),
      .data_i   (tweak_i),
      .commit_i (cipher_i && ends_block_i),
      .discard_i(restart_i),
      .valid_o  (tweak_valid),
      .ready_i  (result_taken),
      .data_o   (tweak),
      .level_o  (tweaks)
  );

  qt_xts_cipher #(Inverse) u_cipher (
      .clk_i,
      .flush_i(flush_blocks_i),
      .restart_i,
      .key_i,
      .valid_i(cipher_i),
      .word_i,
      .valid_o(ciphered),
      .word_o (ciphered_word)
  );

  qt_fifo #(.data_t(logic [31:0]), .Depth(64)) u_results (
      .clk_i,
      .rst_i  (flush_blocks_i),
      .valid_i(ciphered),
      .ready_o(unused_ready[2]),
      .data_i (ciphered_word),
      .valid_o(result_valid),
      .ready_i(result_taken),
      .data_o (result),
      .level_o(unused_results)
  );

  assign holds_blocks_o = tweak_valid && !scrub_i;

  // ---- The output

  typedef struct packed {
    logic        last;
    logic [1:0]  user;
    logic [31:0] data;
  } leaving_t;

  leaving_t leaving, left;
  logic ready, in_frame_q, valid;
  logic [1:0] column_q, notice_q;

  wire notifies = notice_q != '0;
  wire offers = token_valid && (!token.block || result_valid) && !notifies;
  wire sends = offers && ready;
  wire ends_token = !token.block || column_q == '1;

  assign token_taken = sends && ends_token;
  assign result_taken = scrub_i ? result_valid : sends && token.block;
  assign leaving = '{
          last: notifies || (token.last && ends_token),
          user: notice_q,
          data: notifies ? '0 : token.block ? result ^ tweak : token.data
      };

  wire in_frame = sends ? !leaving.last : in_frame_q;

  always_ff @(posedge clk_i) begin
    room_o <= tokens < 6'd16 && (tweaks < 7'd48 || scrub_i);
    in_frame_q <= in_frame;
    if (sends && token.block) column_q <= column_q + 1'b1;
    if (ready) notice_q <= '0;
    if (flush_i) begin
      {in_frame_q, column_q} <= '0;
      if (in_frame) notice_q[UserBroken] <= 1'b1;
      if (link_reset_i) notice_q[UserReset] <= 1'b1;
    end
    if (rst_i) {in_frame_q, notice_q} <= '0;
  end

  qt_spill #(.data_t(leaving_t)) u_output (
      .clk_i,
      .rst_i,
      .valid_i(offers || notifies),
      .ready_o(ready),
      .data_i (leaving),
      .valid_o(valid),
      .ready_i(out_ready_i),
      .data_o (left)
  );

  assign out_o = '{valid: valid, last: left.last, user: 8'(left.user), keep: '1, data: left.data};

endmodule
