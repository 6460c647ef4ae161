// Puts header, ciphertext and tag together, and holds each cell until it is whole, because the MAC
// allows no gap.
module qt_framer
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter int unsigned Depth = 512
) (
    input logic     clk_i,
    input logic     rst_i,
    input address_t destination_i,
    input address_t source_i,

    input  beat_t    beat_i,
    input  cell_id_t id_i,
    output logic     pause_o,

    output line_beat_t line_o,
    input  logic       line_ready_i,

    output count_t                 sent_o,  // the amount is the cell's bytes
    output logic [$clog2(Depth):0] level_o
);

  localparam int unsigned BeatsInFlight = PauseBeats + PauseBeats / 2 + 16;

  typedef struct packed {
    logic        last;
    word_count_t words;
    words_t      data;
  } entry_t;

  // Beats wait a cycle, so that the header can go ahead in the idle cycle between two cells.
  logic in_cell_q, opens, valid_q, trailer_q, aborted_q;
  word_count_t words_q;
  words_t data_q, data;

  assign opens = beat_i.valid && !in_cell_q;

  always_ff @(posedge clk_i) begin
    valid_q <= beat_i.valid;
    if (beat_i.valid) begin
      in_cell_q <= beat_i.kind == Payload;
      trailer_q <= beat_i.kind != Payload;
      aborted_q <= beat_i.kind != Trailer;
      words_q <= beat_i.kind == Payload ? 5'(beat_i.bytes >> 2) : 5'(TagWords);
      data_q <= beat_i.data;
    end
    if (rst_i) {valid_q, in_cell_q} <= '0;
  end

  always_comb begin
    data = data_q;
    if (!valid_q) data[HeaderWords-1:0] = make_header(destination_i, source_i, id_i);
  end

  entry_t framed, entry;
  logic framed_valid, framed_first, framed_aborted, ends, unused_ready;

  assign ends = framed_valid && framed.last;

  qt_word_packer u_words (
      .clk_i,
      .rst_i,
      .valid_i(opens || valid_q),
      .first_i(!valid_q),
      .last_i (valid_q && trailer_q),
      .start_i('0),
      .count_i(valid_q ? words_q : 5'(HeaderWords)),
      .data_i (data),
      .meta_i (aborted_q),
      .valid_o(framed_valid),
      .first_o(framed_first),
      .last_o (framed.last),
      .count_o(framed.words),
      .data_o (framed.data),
      .meta_o (framed_aborted)
  );

  qt_commit_fifo #(.data_t(entry_t), .Depth(Depth)) u_cells (
      .clk_i,
      .rst_i,
      .valid_i  (framed_valid),
      .ready_o  (unused_ready),
      .data_i   (framed),
      .commit_i (ends),
      .discard_i(ends && framed_aborted),
      .valid_o  (line_o.valid),
      .ready_i  (line_ready_i),
      .data_o   (entry),
      .level_o
  );

  assign line_o.last  = entry.last;
  assign line_o.error = 1'b0;
  assign line_o.keep  = ~({64{1'b1}} << {entry.words, 2'b0});
  assign line_o.data  = entry.data;

  logic sent_q;
  cell_words_t cell_words_q;

  always_ff @(posedge clk_i) begin
    pause_o <= 32'(level_o) > Depth - BeatsInFlight;
    sent_q  <= ends && !framed_aborted;
    if (framed_valid) cell_words_q <= (framed_first ? '0 : cell_words_q) + 12'(framed.words);
  end

  assign sent_o = count_of(sent_q, '0, 32'({cell_words_q, 2'b0}));

endmodule
