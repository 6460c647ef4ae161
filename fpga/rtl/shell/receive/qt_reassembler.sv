// Applies the rules for records, and joins their pieces into frames.
(* keep_hierarchy = "yes" *)
module qt_reassembler
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic     clk_i,
    input logic     rst_i,
    input segment_t segment_i,

    output frame_beat_t beat_o,

    output logic bad_record_o,
    output logic orphaned_o,
    output logic abandoned_o,
    output logic wrong_size_o
);

  typedef struct packed {
    port_t        port;
    frame_bytes_t bytes;
  } frame_t;

  logic padding, malformed;

  assign padding = segment_i.header.bytes == '0;
  assign malformed = segment_i.bad_version || (!padding && (segment_i.overruns
      || 32'(segment_i.header.port) >= Ports || segment_i.header.reserved != '0
      || (!segment_i.header.last && segment_i.header.bytes[1:0] != '0)));

  // Stage 1: what the header says by itself.
  /* verilator lint_off UNUSEDSIGNAL */  // its checked fields are not needed again
  segment_t segment_q;
  /* verilator lint_on UNUSEDSIGNAL */
  logic padding_q, malformed_q, usable_q, may_resume_q;

  always_ff @(posedge clk_i) begin
    if (segment_i.valid) begin
      {segment_q, padding_q, malformed_q} <= {segment_i, padding, malformed};
      usable_q <= !malformed && !padding;
      may_resume_q <= !segment_i.header.first && segment_i.opens_cell && segment_i.follows;
    end
    segment_q.valid <= segment_i.valid;
    if (rst_i) segment_q <= '0;
  end

  // Stage 2: what it means after the records before it.
  logic unfinished_q;  // a frame waits for its next piece
  logic discarding_q;  // the rest of this cell
  logic wanted_q, final_piece_q, too_long_q;
  frame_t frame_q;
  logic judges, begins, resumes;

  assign judges = segment_q.valid && segment_q.has_header
      && (segment_q.opens_cell || !discarding_q);
  assign begins = usable_q && segment_q.header.first;
  assign resumes = usable_q && may_resume_q && unfinished_q
      && segment_q.header.port[3:0] == frame_q.port;

  logic run_valid_q, run_first_q, run_ends_q;
  logic [3:0] run_start_q;
  word_count_t run_count_q;
  words_t run_q;

  always_ff @(posedge clk_i) begin
    {bad_record_o, orphaned_o, abandoned_o} <= '0;
    if (judges) begin : judge
      logic [14:0] bytes;
      logic trailing_padding;
      bytes = (segment_q.header.first ? '0 : 15'(frame_q.bytes)) + 15'(segment_q.header.bytes[13:0]);
      trailing_padding = padding_q && !segment_q.opens_cell;
      discarding_q <= !usable_q;
      wanted_q <= begins || resumes;
      final_piece_q <= segment_q.header.last;
      if (!trailing_padding) begin
        unfinished_q <= (begins || resumes) && !segment_q.header.last;
        frame_q <= '{port: segment_q.header.port[3:0], bytes: bytes[13:0]};
        too_long_q <= bytes[14] || (too_long_q && !segment_q.header.first);
      end
      bad_record_o <= malformed_q;
      orphaned_o <= usable_q && !begins && !resumes;
      abandoned_o <= unfinished_q && !resumes && !trailing_padding;
    end

    run_valid_q <= segment_q.valid;
    if (segment_q.valid) begin
      run_first_q <= segment_q.has_header && segment_q.header.first;
      run_ends_q <= segment_q.ends_record;
      run_start_q <= segment_q.start;
      run_count_q <= segment_q.count;
      run_q <= segment_q.data;
    end
    if (rst_i) {unfinished_q, wanted_q, run_valid_q} <= '0;
    if (rst_i) run_q <= '0;
  end

  // Stage 3: a frame of the wrong size gets no end, so the port's buffer forgets it.
  logic passes, ends_frame, size_ok;
  word_count_t unused_count;
  frame_t frame;

  assign passes = run_valid_q && wanted_q;
  assign ends_frame = run_ends_q && final_piece_q;
  assign size_ok = !too_long_q && 32'(frame_q.bytes) >= MinFrameBytes
      && 32'(frame_q.bytes) <= MaxFrameBytes;

  always_ff @(posedge clk_i) wrong_size_o <= passes && ends_frame && !size_ok;

  qt_word_packer #(.meta_t(frame_t)) u_words (
      .clk_i,
      .rst_i,
      .valid_i(passes),
      .first_i(run_first_q),
      .last_i (ends_frame && size_ok),
      .start_i(run_start_q),
      .count_i(run_count_q),
      .data_i (run_q),
      .meta_i (frame_q),
      .valid_o(beat_o.valid),
      .first_o(beat_o.first),
      .last_o (beat_o.last),
      .count_o(unused_count),
      .data_o (beat_o.data),
      .meta_o (frame)
  );

  assign beat_o.port  = frame.port;
  assign beat_o.bytes = frame.bytes;

endmodule
