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

  logic valid, ready;
  clear_beat_t beat;

  qt_spill #(.data_t(clear_beat_t)) u_spill (
      .clk_i,
      .rst_i,
      .valid_i,
      .ready_o,
      .data_i (beat_i),
      .valid_o(valid),
      .ready_i(ready),
      .data_o (beat)
  );

  // Stage 1: where a record would end, for each lane.
  logic held_q, last_q, moves_on;
  clear_beat_t beat_q;
  position_t ends_q[BeatWords];
  logic [BeatWords-1:0] in_payload, in_payload_q, stays, stays_q;
  logic [BeatWords-1:0][15:0] bytes;

  for (genvar lane = 0; lane < BeatWords; lane++) begin : gen_lane
    assign bytes[lane] = {beat.data[lane][23:16], beat.data[lane][31:24]};
  end

  qt_record_decoder u_decoder (
      .valid_i     (valid),
      .words_left_i(beat.words_left),
      .bytes_i     (bytes),
      .in_payload_o(in_payload),
      .stays_o     (stays)
  );

  assign ready = !held_q || moves_on;

  always_ff @(posedge clk_i) begin
    if (ready) held_q <= valid;
    if (ready && valid) begin
      beat_q <= beat;
      last_q <= 32'(beat.words_left) <= BeatWords;
      {in_payload_q, stays_q} <= {in_payload, stays};
      for (int lane = 0; lane < BeatWords; lane++) begin
        ends_q[lane] <= 13'((15'(bytes[lane][13:0]) + 15'(4 * lane + 7)) >> 2);
        if (bytes[lane] == '0 || bytes[lane][15:14] != '0) ends_q[lane][12:11] <= '1;
      end
    end
    if (rst_i) begin
      {held_q, stays_q} <= '0;
      beat_q <= '0;
      ends_q <= '{default: '0};
    end
  end

  // Stage 2: the loop.
  logic in_record_q, at_start_q, carried_stays_q;
  logic [3:0] lane_q;
  position_t carried_end_q, record_end;

  assign record_end = in_record_q ? carried_end_q : ends_q[lane_q];
  assign moves_on = !(in_record_q ? carried_stays_q : stays_q[lane_q]);

  logic found_q, has_header_q, opens_cell_q;
  logic [3:0] header_lane_q;
  position_t found_end_q;
  clear_beat_t found_beat_q;

  always_ff @(posedge clk_i) begin
    found_q <= held_q && (in_record_q || in_payload_q[lane_q]);
    if (held_q) begin
      has_header_q <= !in_record_q;
      opens_cell_q <= at_start_q;
      header_lane_q <= lane_q;
      found_end_q <= record_end;
      found_beat_q <= beat_q;

      at_start_q <= moves_on && last_q;
      in_record_q <= moves_on && !last_q && 32'(record_end) != BeatWords;
      carried_end_q <= record_end - 13'(BeatWords);
      carried_stays_q <= record_end[12:4] == 9'd1;
      // A cell's first record follows the version word.
      lane_q <= moves_on ? 4'(last_q) : record_end[3:0];
    end
    if (rst_i) {found_q, in_record_q, at_start_q, lane_q} <= {1'b0, 1'b0, 1'b1, 4'd1};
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
