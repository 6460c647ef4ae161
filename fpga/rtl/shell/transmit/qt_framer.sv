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
    input logic     halt_i,  // also through rst_i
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
    if (halt_i) {valid_q, in_cell_q} <= '0;
    if (halt_i) data_q <= '0;
  end

  always_comb begin
    data = data_q;
    if (!valid_q) data[HeaderWords-1:0] = make_header(destination_i, source_i, id_i);
  end

  entry_t framed, entry;
  logic framed_valid, framed_first, framed_aborted, ends, entry_valid, cut_q, unused_ready;

  assign ends = framed_valid && framed.last;

  qt_word_packer u_words (
      .clk_i,
      .rst_i  (halt_i),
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

  qt_commit_fifo #(.data_t(entry_t), .Depth(Depth), .Erases(1'b1)) u_cells (
      .clk_i,
      .rst_i    (halt_i),
      .valid_i  (framed_valid),
      .ready_o  (unused_ready),
      .data_i   (framed),
      .commit_i (ends),
      .discard_i(ends && framed_aborted),
      .valid_o  (entry_valid),
      .ready_i  (line_ready_i && !cut_q),
      .data_o   (entry),
      .level_o
  );

  // A halt ends the cell that is leaving with one more beat, and marks it bad.
  always_ff @(posedge clk_i) begin
    cut_q <= !rst_i && (halt_i || cut_q) && line_o.valid && !(line_o.last && line_ready_i);
  end

  assign line_o.valid = entry_valid || cut_q;
  assign line_o.last  = entry.last || cut_q;
  assign line_o.error = cut_q;
  assign line_o.keep  = cut_q ? '1 : ~({64{1'b1}} << {entry.words, 2'b0});
  assign line_o.data  = entry.data;

  logic sent_q;
  cell_words_t cell_words_q;

  always_ff @(posedge clk_i) begin
    pause_o <= 32'(level_o) > Depth - BeatsInFlight;
    sent_q  <= ends && !framed_aborted && !halt_i;
    if (framed_valid) cell_words_q <= (framed_first ? '0 : cell_words_q) + 12'(framed.words);
  end

  assign sent_o = count_of(sent_q, '0, 32'({cell_words_q, 2'b0}));

endmodule
