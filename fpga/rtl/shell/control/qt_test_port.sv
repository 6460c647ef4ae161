// Lets software pass beats through a slot under test, for its known-answer test.
module qt_test_port
  import qt_slot_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,
    input logic testing_i,  // some slot is; otherwise all is forgotten

    input  word_write_t  word_i,
    input  test_offer_t  offer_i,
    input  logic         read_i,
    output test_result_t result_o,

    // By slot, then direction.
    output logic  [Slots-1:0][1:0] valid_o,
    input  logic  [Slots-1:0][1:0] ready_i,
    output beat_t                  beat_o,
    output logic  [127:0]          nonce_o,
    input  logic  [Slots-1:0][1:0] returned_i,
    input  beat_t                  beat_i    [Slots][2]
);

  test_offer_t offer_q;
  logic [BeatBits-1:0] data_q;
  beat_t returned_q;
  logic returned_valid_q;
  logic [3:0] word_q;

  assign valid_o = 4'(offer_q.valid) << {offer_q.slot, offer_q.direction};
  assign beat_o  = '{valid: offer_q.valid, kind: offer_q.kind, bytes: offer_q.bytes, data: data_q};

  beat_t result;
  logic result_valid, unused_ready, unused_valid;
  logic [4:0] unused_level;
  logic [31:0] result_word_q;

  assign unused_valid = result.valid;

  always_ff @(posedge clk_i) begin
    if (word_i.valid) {data_q, nonce_o} <= {word_i.word, data_q, nonce_o[127:32]};
    if (offer_i.valid) offer_q <= offer_i;
    else if (ready_i[offer_q.slot][offer_q.direction]) offer_q.valid <= 1'b0;

    returned_valid_q <= returned_i[offer_q.slot][offer_q.direction];
    if (returned_i[offer_q.slot][offer_q.direction]) begin
      returned_q <= beat_i[offer_q.slot][offer_q.direction];
    end

    if (read_i) begin
      result_word_q <= result.data[32*word_q+:32];
      word_q <= word_q + 1'b1;
    end
    if (rst_i || !testing_i) {offer_q, word_q} <= '0;
  end

  qt_fifo #(.data_t(beat_t), .Depth(16)) u_results (
      .clk_i,
      .rst_i  (rst_i || !testing_i),
      .valid_i(returned_valid_q),
      .ready_o(unused_ready),
      .data_i (returned_q),
      .valid_o(result_valid),
      .ready_i(read_i && &word_q),
      .data_o (result),
      .level_o(unused_level)
  );

  assign result_o = '{
          waiting: offer_q.valid,
          valid: result_valid,
          kind: result.kind,
          bytes: result.bytes,
          word: result_word_q
      };

endmodule
