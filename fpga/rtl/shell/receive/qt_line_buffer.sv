// Takes frames from the 100G MAC, which cannot be stalled, and queues those that look like cells.
//
// A cell passes on while it still arrives, which saves its length in latency. So one that ends
// badly is marked, not removed; the verifier drops it.
module qt_line_buffer
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter int unsigned Depth = 2048  // 128 KiB: what arrives while the slowest module empties
) (
    input logic       clk_i,
    input logic       rst_i,
    input line_beat_t line_i,

    // Every cell has two beats or more.
    output logic        valid_o,
    input  logic        ready_i,
    output logic        last_o,
    output logic        malformed_o,  // with last_o
    output word_count_t words_o,      // with last_o: 1 to 16
    output words_t      data_o,

    output logic                   overflowed_o,
    output logic                   not_a_cell_o,
    output logic [$clog2(Depth):0] level_o
);

  localparam int unsigned MinWords = HeaderWords + MinPayloadWords + TagWords;
  localparam int unsigned MaxWords = MaxCellBytes / 4 - FcsWords;
  localparam int unsigned LastBeat = MaxWords / BeatWords;

  typedef struct packed {
    logic        last;
    logic        malformed;
    word_count_t words;
    words_t      data;
  } entry_t;

  logic valid_q, last_q, damaged_q, header_ok_q;
  word_count_t words_q;
  words_t data_q;

  always_ff @(posedge clk_i) begin
    valid_q <= line_i.valid && !rst_i;
    if (line_i.valid) begin : measure
      logic [BeatWords-1:0] begun, whole;
      word_count_t words;
      for (int word = 0; word < BeatWords; word++) begin
        begun[word] = line_i.keep[4*word];
        whole[word] = &line_i.keep[4*word+:4];
      end
      words = 5'd1;
      for (int word = 1; word < BeatWords; word++) if (begun[word]) words = 5'(word + 1);
      last_q <= line_i.last;
      damaged_q <= line_i.error || begun != whole || !begun[0];
      header_ok_q <= is_cell_header(line_i.data[HeaderWords-1:0]);
      words_q <= words;
      data_q <= line_i.data;
    end
  end

  logic [7:0] beat_q;
  logic in_frame_q, keeping_q, has_room_q, looks_right, keep, too_short, too_long, unused_ready;
  entry_t entry;

  assign looks_right = header_ok_q && !last_q;
  assign keep = in_frame_q ? keeping_q : looks_right && has_room_q;
  assign too_short = beat_q == 8'd1 && 32'(words_q) < MinWords - BeatWords;
  assign too_long = 32'(beat_q) == LastBeat && (!last_q || 32'(words_q) > MaxWords % BeatWords);

  always_ff @(posedge clk_i) begin
    has_room_q <= 32'(level_o) < Depth - LastBeat - 8;
    not_a_cell_o <= valid_q && !in_frame_q && !looks_right;
    overflowed_o <= valid_q && !in_frame_q && looks_right && !has_room_q;
    if (valid_q) begin
      in_frame_q <= !last_q;
      keeping_q <= keep && !too_long;
      beat_q <= last_q ? '0 : beat_q + 1'b1;
    end
    if (rst_i) {in_frame_q, beat_q} <= '0;
  end

  qt_fifo #(.data_t(entry_t), .Depth(Depth)) u_fifo (
      .clk_i,
      .rst_i,
      .valid_i(valid_q && keep),
      .ready_o(unused_ready),
      .data_i('{
          last: last_q || too_long,
          malformed: damaged_q || too_short || too_long,
          // An overlong cell is cut to the longest payload that a module must take.
          words: too_long ? 5'(MaxWords % BeatWords) : words_q,
          data: data_q
      }),
      .valid_o,
      .ready_i,
      .data_o (entry),
      .level_o
  );

  assign {last_o, malformed_o, words_o, data_o} = entry;

endmodule
