// Holds each decrypted cell until its tag has verified and its PN has proved new, then releases it.
module qt_verifier
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter int unsigned Depth    = 512,
    parameter int unsigned TagDepth = 64
) (
    input logic clk_i,
    input logic rst_i,

    // What the line said of each cell that is inside the cipher.
    input logic tag_valid_i,
    input tag_t tag_i,
    input logic malformed_i,

    input  beat_t    beat_i,
    input  cell_id_t id_i,
    output logic     pause_o,

    input  logic [Numbers-1:0] live_i,
    input  key_use_t           receiving_i,  // the key of the last accepted cell, while it lives
    output key_use_t           release_o,
    output logic               accepted_o,   // with release_o, as is one of the next four otherwise
    output logic               malformed_o,
    output logic               bad_tag_o,
    output logic               no_key_o,
    output logic               replayed_o,
    output logic               upset_o,      // in the last accepted PN

    output logic        valid_o,
    input  logic        ready_i,
    output clear_beat_t beat_o,

    output logic [$clog2(Depth):0] level_o
);

  localparam int unsigned BeatsInFlight = PauseBeats + 16;

  typedef struct packed {
    logic malformed;
    tag_t tag;
  } claimed_t;

  typedef struct packed {
    logic        follows;
    cell_words_t words;
  } summary_t;

  claimed_t claimed;
  logic payload, trailer, claimed_valid;
  logic [2:0] unused_ready;
  logic [$clog2(TagDepth):0] unused_tag_level;
  logic [$clog2(Depth):0] unused_summary_level;

  assign payload = beat_i.valid && beat_i.kind == Payload;
  assign trailer = beat_i.valid && beat_i.kind != Payload;

  qt_fifo #(.data_t(claimed_t), .Depth(TagDepth)) u_tags (
      .clk_i,
      .rst_i,
      .valid_i(tag_valid_i),
      .ready_o(unused_ready[0]),
      .data_i ('{malformed: malformed_i, tag: tag_i}),
      .valid_o(claimed_valid),
      .ready_i(trailer),
      .data_o (claimed),
      .level_o(unused_tag_level)
  );

  // Judge in the idle cycle after the Trailer. Accepting a cell retires all earlier keys, so one
  // PN serves every number: any other live key has yet to accept a cell.
  logic judge_q, malformed_q, same_key_q, above_last_q, above_zero_q, next_pn_q;
  logic [TagWords-1:0] tag_matches_q;
  logic authentic, live, fresh, accept;
  cell_id_t id_q;
  cell_words_t words_q;
  logic [31:0] last_pn_q;
  logic last_pn_parity_q;

  assign authentic = &tag_matches_q;
  assign live = live_i[id_q.number];
  assign fresh = same_key_q ? above_last_q : above_zero_q;
  assign accept = judge_q && !malformed_q && authentic && live && fresh;

  assign release_o = '{valid: judge_q, number: id_q.number};
  assign accepted_o = accept;
  assign malformed_o = judge_q && malformed_q;
  assign bad_tag_o = judge_q && !malformed_q && !authentic;
  assign no_key_o = judge_q && !malformed_q && authentic && !live;
  assign replayed_o = judge_q && !malformed_q && authentic && live && !fresh;

  always_ff @(posedge clk_i) begin
    pause_o <= 32'(level_o) > Depth - BeatsInFlight;
    judge_q <= trailer;
    if (payload) words_q <= words_q + 12'(beat_i.bytes >> 2);
    if (trailer) begin
      id_q <= id_i;
      malformed_q <= claimed.malformed;
      for (int word = 0; word < TagWords; word++) begin
        tag_matches_q[word] <= beat_i.kind == Trailer && claimed_valid
            && claimed.tag[32*word+:32] == beat_i.data[32*word+:32];
      end
      same_key_q <= receiving_i.valid && receiving_i.number == id_i.number;
      above_last_q <= id_i.pn > last_pn_q;
      above_zero_q <= id_i.pn != '0;
      next_pn_q <= id_i.pn - last_pn_q == 32'd1;
    end
    if (judge_q) words_q <= '0;
    if (accept) {last_pn_q, last_pn_parity_q} <= {id_q.pn, ^id_q.pn};
    upset_o <= ^{last_pn_q, last_pn_parity_q};
    if (rst_i) {judge_q, words_q, last_pn_q, last_pn_parity_q} <= '0;
  end

  logic data_valid, summary_valid, in_cell_q, ends_cell;
  summary_t summary;
  cell_words_t words_left_q;

  qt_commit_fifo #(.data_t(words_t), .Depth(Depth), .Erases(1'b1)) u_payloads (
      .clk_i,
      .rst_i,
      .valid_i  (payload),
      .ready_o  (unused_ready[1]),
      .data_i   (beat_i.data),
      .commit_i (accept),
      .discard_i(judge_q && !accept),
      .valid_o  (data_valid),
      .ready_i  (ready_i && summary_valid),
      .data_o   (beat_o.data),
      .level_o
  );

  qt_fifo #(.data_t(summary_t), .Depth(Depth)) u_summaries (
      .clk_i,
      .rst_i,
      .valid_i(accept),
      .ready_o(unused_ready[2]),
      .data_i ('{follows: same_key_q && next_pn_q, words: words_q}),
      .valid_o(summary_valid),
      .ready_i(data_valid && ready_i && ends_cell),
      .data_o (summary),
      .level_o(unused_summary_level)
  );

  assign valid_o = data_valid && summary_valid;
  assign beat_o.follows = summary.follows;
  assign beat_o.words_left = in_cell_q ? words_left_q : summary.words;
  assign ends_cell = 32'(beat_o.words_left) <= BeatWords;

  always_ff @(posedge clk_i) begin
    if (valid_o && ready_i) begin
      in_cell_q <= !ends_cell;
      words_left_q <= beat_o.words_left - 12'(BeatWords);
    end
    if (rst_i) in_cell_q <= 1'b0;
  end

endmodule
