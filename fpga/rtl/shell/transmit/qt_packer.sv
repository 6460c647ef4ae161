// Carries out the planner's steps, and offers each cell to the cipher as Header, Payload, Trailer.
module qt_packer
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic     clk_i,
    input logic     rst_i,
    input address_t destination_i,
    input address_t source_i,

    input  step_t  step_i,
    input  words_t rows_i[Ports],  // a cycle after step_i
    output logic   room_o,

    output beat_t beat_o,
    input  logic  ready_i
);

  localparam int unsigned Depth = 64;
  localparam int unsigned StepsInFlight = 16;

  typedef struct packed {
    cell_id_t    id;
    logic        last;
    word_count_t words;
    words_t      data;
  } entry_t;

  step_t waiting_q, step_q;
  words_t words_q;

  always_ff @(posedge clk_i) begin
    waiting_q <= step_i;
    step_q <= waiting_q;
    if (waiting_q.valid) begin
      words_q <= waiting_q.from_row ? rows_i[waiting_q.port] : '0;
      if (waiting_q.with_head) words_q[0] <= waiting_q.head;
    end
    if (rst_i) {waiting_q.valid, step_q.valid} <= '0;
    if (rst_i) words_q <= '0;
  end

  entry_t packed_entry, entry;
  logic packed_valid, entry_valid, entry_ready, unused_first, unused_ready, unused_step;
  logic [$clog2(Depth):0] level;

  assign unused_step = ^{step_q.from_row, step_q.with_head, step_q.head, step_q.port};

  qt_word_packer #(.meta_t(cell_id_t)) u_words (
      .clk_i,
      .rst_i,
      .valid_i(step_q.valid),
      .first_i(step_q.opens),
      .last_i (step_q.closes),
      .start_i(step_q.start),
      .count_i(step_q.count),
      .data_i (words_q),
      .meta_i (step_q.id),
      .valid_o(packed_valid),
      .first_o(unused_first),
      .last_o (packed_entry.last),
      .count_o(packed_entry.words),
      .data_o (packed_entry.data),
      .meta_o (packed_entry.id)
  );

  qt_fifo #(.data_t(entry_t), .Depth(Depth), .Erases(1'b1)) u_fifo (
      .clk_i,
      .rst_i,
      .valid_i(packed_valid),
      .ready_o(unused_ready),
      .data_i (packed_entry),
      .valid_o(entry_valid),
      .ready_i(entry_ready),
      .data_o (entry),
      .level_o(level)
  );

  always_ff @(posedge clk_i) room_o <= 32'(level) < Depth - StepsInFlight;

  kind_e kind_q;
  logic empty;

  // A payload that ends on a beat's edge is followed by an empty entry.
  assign empty = entry.words == '0;
  assign entry_ready = kind_q == Payload && (ready_i || empty);

  always_comb begin
    beat_o.kind  = kind_q;
    beat_o.valid = kind_q == Trailer || (entry_valid && !empty);
    beat_o.bytes = kind_q == Header ? 7'(4 * HeaderWords) : {entry.words, 2'b0};
    beat_o.data  = entry.data;
    if (kind_q == Header) begin
      beat_o.data[$bits(header_t)-1:0] = make_header(destination_i, source_i, entry.id);
    end
  end

  always_ff @(posedge clk_i) begin
    case (kind_q)
      Header:  if (entry_valid && ready_i) kind_q <= Payload;
      Payload: if (entry_valid && entry_ready && entry.last) kind_q <= Trailer;
      default: if (ready_i) kind_q <= Header;
    endcase
    if (rst_i) kind_q <= Header;
  end

endmodule
