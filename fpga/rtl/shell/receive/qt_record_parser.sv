// Follows the chain of record lengths through a cell, and gives one segment every cycle.
//
// Each header says where the next one is, and that loop must close in one cycle. So every word is
// first decoded as if it were a header, and the loop only chooses among the results.
(* keep_hierarchy = "yes" *)
module qt_record_parser
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic        valid_i,
    output logic        ready_o,
    input  clear_beat_t beat_i,

    output segment_t segment_o
);

  // Positions count words from the beat's start. Padding gets one past any cell's end.
  typedef logic [12:0] position_t;

  function automatic logic [15:0] length_in(logic [31:0] word);
    return 16'(swap32(word));
  endfunction

  function automatic position_t end_of(logic [15:0] bytes, int lane);
    position_t position = 13'((15'(bytes[13:0]) + 15'(4 * lane + 7)) >> 2);
    if (bytes == '0 || bytes[15:14] != '0) position[12:11] = '1;
    return position;
  endfunction

  // The loop can enter a beat at its first two lanes, so it needs their ends a stage early.
  typedef struct packed {
    position_t [1:0] early_ends;
    clear_beat_t     beat;
  } entry_t;

  logic valid, ready;
  position_t [1:0] early_ends;
  clear_beat_t beat;

  qt_spill #(.data_t(entry_t)) u_spill (
      .clk_i,
      .rst_i,
      .valid_i,
      .ready_o,
      .data_i ({end_of(length_in(beat_i.data[1]), 1), end_of(length_in(beat_i.data[0]), 0), beat_i}),
      .valid_o(valid),
      .ready_i(ready),
      .data_o ({early_ends, beat})
  );

  // Stage 1: where a record would end, for each lane.
  logic held_q, last_q, moves_on_q;
  clear_beat_t beat_q;
  position_t ends_q[BeatWords];
  logic [BeatWords-1:0] in_payload, in_payload_q, stays, stays_q;
  logic [BeatWords-1:0][15:0] bytes;

  for (genvar lane = 0; lane < BeatWords; lane++) begin : gen_lane
    assign bytes[lane] = length_in(beat.data[lane]);
  end

  qt_record_decoder u_decoder (
      .valid_i     (valid),
      .words_left_i(beat.words_left),
      .bytes_i     (bytes),
      .in_payload_o(in_payload),
      .stays_o     (stays)
  );

  assign ready = !held_q || moves_on_q;

  always_ff @(posedge clk_i) begin
    if (ready) held_q <= valid;
    if (ready && valid) begin
      beat_q <= beat;
      last_q <= 32'(beat.words_left) <= BeatWords;
      {in_payload_q, stays_q} <= {in_payload, stays};
      for (int lane = 0; lane < BeatWords; lane++) ends_q[lane] <= end_of(bytes[lane], lane);
    end
    if (rst_i) begin
      {held_q, stays_q} <= '0;
      last_q <= 1'b1;
      beat_q <= '0;
      ends_q <= '{default: '0};
    end
  end

  // Stage 2: the loop. It looks each record up a cycle ahead, so that `ready`, which enables a
  // thousand registers, comes straight from two.
  logic in_record_q, at_start_q;
  logic [3:0] lane_q;
  position_t end_q;

  always_ff @(posedge clk_i) begin
    if (!ready) begin
      {in_record_q, at_start_q, lane_q} <= {2'b00, end_q[3:0]};
      {end_q, moves_on_q} <= {ends_q[end_q[3:0]], !stays_q[end_q[3:0]]};
    end else if (valid) begin
      // A cell's first record follows the version word.
      {in_record_q, at_start_q, lane_q} <= {1'b0, last_q, 4'(last_q)};
      if (last_q) {end_q, moves_on_q} <= {early_ends[1], !stays[1]};
      else if (32'(end_q) == BeatWords) {end_q, moves_on_q} <= {early_ends[0], !stays[0]};
      else {in_record_q, end_q, moves_on_q} <= {1'b1, end_q - 13'(BeatWords), end_q[12:4] != 9'd1};
    end
    if (rst_i) end_q <= '0;
  end

  logic found_q, has_header_q, opens_cell_q;
  logic [3:0] header_lane_q;
  position_t found_end_q;
  clear_beat_t found_beat_q;

  always_ff @(posedge clk_i) begin
    found_q <= held_q && (in_record_q || in_payload_q[lane_q]) && !rst_i;
    if (held_q) begin
      {has_header_q, opens_cell_q} <= {!in_record_q, at_start_q};
      {header_lane_q, found_end_q} <= {lane_q, end_q};
      found_beat_q <= beat_q;
    end
    if (rst_i) found_beat_q <= '0;
  end

  // Stage 3: describe what it found.
  always_ff @(posedge clk_i) begin
    segment_o.valid <= found_q;
    if (found_q) begin : describe
      word_count_t start;
      logic ends_here;
      start = has_header_q ? 5'(header_lane_q) + 1'b1 : '0;
      ends_here = 32'(found_end_q) <= BeatWords;
      segment_o.has_header <= has_header_q;
      segment_o.header <= swap32(found_beat_q.data[header_lane_q]);
      segment_o.overruns <= found_end_q > 13'(found_beat_q.words_left);
      segment_o.opens_cell <= opens_cell_q;
      segment_o.follows <= found_beat_q.follows;
      segment_o.bad_version <= opens_cell_q && found_beat_q.data[0] != VersionWord;
      segment_o.ends_record <= ends_here;
      segment_o.start <= start[3:0];
      segment_o.count <= (ends_here ? found_end_q[4:0] : 5'(BeatWords)) - start;
      segment_o.data <= found_beat_q.data;
    end
    if (rst_i) segment_o <= '0;
  end

endmodule
