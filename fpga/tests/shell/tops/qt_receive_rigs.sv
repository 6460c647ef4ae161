// Rigs for the blocks from the line to the clients. beats.py has the layout of the streams' beats.

module qt_line_buffer_rig;
  logic clk, rst, overflowed, not_a_cell;
  logic [11:0] level;
  logic [31:0] overflowed_q, not_a_cell_q;

  qt_stream #(1 + 64 + 512) line ();
  qt_stream #(1 + 5 + 512) out ();

  assign line.tready = 1'b1;

  qt_line_buffer u_buffer (
      .clk_i(clk), .rst_i(rst), .line_i({line.tvalid, line.tlast, line.tdata}),
      .valid_o(out.tvalid), .ready_i(out.tready), .last_o(out.tlast),
      .malformed_o(out.tdata[517]), .words_o(out.tdata[516:512]), .data_o(out.tdata[511:0]),
      .overflowed_o(overflowed), .not_a_cell_o(not_a_cell), .level_o(level)
  );

  always_ff @(posedge clk) begin
    overflowed_q <= rst ? 0 : overflowed_q + 32'(overflowed);
    not_a_cell_q <= rst ? 0 : not_a_cell_q + 32'(not_a_cell);
  end
endmodule

module qt_deframer_rig
  import qt_slot_pkg::*;
  import qt_shell_pkg::*;
;
  logic clk, rst, no_key, unusable;
  logic [Numbers-1:0] live;
  logic [31:0] no_key_q, unusable_q, claims_q;
  key_use_t claim;
  beat_t beat;

  qt_stream #(1 + 5 + 512) in ();
  qt_stream #($bits(beat_t) - 1) out ();
  qt_stream #(1 + 128) tags ();

  qt_deframer u_deframer (
      .clk_i(clk), .rst_i(rst), .valid_i(in.tvalid), .ready_o(in.tready), .last_i(in.tlast),
      .malformed_i(in.tdata[517]), .words_i(in.tdata[516:512]), .data_i(in.tdata[511:0]),
      .live_i(live), .claim_o(claim), .no_key_o(no_key), .unusable_o(unusable),
      .beat_o(beat), .ready_i(out.tready),
      .tag_valid_o(tags.tvalid), .malformed_o(tags.tdata[128]), .tag_o(tags.tdata[127:0])
  );

  assign {out.tvalid, out.tdata, out.tlast, tags.tlast} = {beat, beat.kind == Trailer, 1'b1};

  always_ff @(posedge clk) begin
    no_key_q <= rst ? 0 : no_key_q + 32'(no_key);
    unusable_q <= rst ? 0 : unusable_q + 32'(unusable);
    claims_q <= rst ? 0 : claims_q + 32'(claim.valid);
  end
endmodule

// Number 3 holds no key. A verdict is {accepted, malformed, bad tag, no key, replayed}.
module qt_verifier_rig
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
;
  logic clk, rst, pause, unused_upset;
  logic [9:0] level;
  key_use_t released, receiving_q;
  clear_beat_t clear;

  qt_stream #(1 + 128) tags ();
  qt_stream #($bits(cell_id_t) + $bits(beat_t) - 1) in ();
  qt_stream #(5) verdicts ();
  qt_stream #($bits(clear_beat_t)) out ();

  qt_module_pace u_pace (clk, rst, pause, in.tvalid, in.tlast, in.tready);

  qt_verifier u_verifier (
      .clk_i(clk), .rst_i(rst),
      .tag_valid_i(tags.tvalid), .malformed_i(tags.tdata[128]), .tag_i(tags.tdata[127:0]),
      .beat_i({in.tvalid && in.tready, in.tdata[$bits(beat_t)-2:0]}),
      .id_i(in.tdata[$bits(beat_t)-1+:$bits(cell_id_t)]), .pause_o(pause),
      .live_i(4'b0111), .receiving_i(receiving_q), .release_o(released), .upset_o(unused_upset),
      .accepted_o(verdicts.tdata[4]), .malformed_o(verdicts.tdata[3]),
      .bad_tag_o(verdicts.tdata[2]), .no_key_o(verdicts.tdata[1]), .replayed_o(verdicts.tdata[0]),
      .valid_o(out.tvalid), .ready_i(out.tready), .beat_o(clear), .level_o(level)
  );

  assign {tags.tready, verdicts.tlast, verdicts.tvalid} = {2'b11, released.valid};
  assign {out.tdata, out.tlast} = {clear, 32'(clear.words_left) <= BeatWords};

  always_ff @(posedge clk) if (rst || verdicts.tdata[4]) receiving_q <= rst ? '0 : released;
endmodule

// Record parser and reassembler. The counts are of bad records, orphaned pieces, abandoned frames
// and frames of the wrong size.
module qt_unpacker_rig
  import qt_shell_pkg::*;
;
  logic clk, rst;
  logic [3:0] faults;
  logic [31:0] counts_q[4];
  segment_t segment;

  qt_stream #($bits(clear_beat_t)) in ();
  qt_stream #($bits(frame_beat_t) - 1) out ();

  assign out.tlast = 1'b1;

  qt_record_parser u_parser (
      .clk_i(clk), .rst_i(rst),
      .valid_i(in.tvalid), .ready_o(in.tready), .beat_i(in.tdata), .segment_o(segment)
  );

  qt_reassembler u_reassembler (
      .clk_i(clk), .rst_i(rst), .segment_i(segment), .beat_o({out.tvalid, out.tdata}),
      .bad_record_o(faults[0]), .orphaned_o(faults[1]),
      .abandoned_o(faults[2]), .wrong_size_o(faults[3])
  );

  always_ff @(posedge clk) begin
    for (int n = 0; n < 4; n++) counts_q[n] <= rst ? 0 : counts_q[n] + 32'(faults[n]);
  end
endmodule

module qt_egress_rig
  import qt_shell_pkg::*;
;
  logic clk, far_clk, rst, stored, overflowed;
  logic [10:0] level;
  logic [31:0] stored_q, overflowed_q;
  frame_beat_t beat;

  qt_stream #($bits(frame_beat_t) - 1) in ();
  qt_stream #(1 + 8 + 64) client ();

  assign {beat, in.tready} = {in.tvalid, in.tdata, 1'b1};

  qt_egress u_egress (
      .clk_i(clk), .rst_i(rst), .valid_i(beat.valid), .first_i(beat.first), .last_i(beat.last),
      .last_bytes_i(beat.bytes[5:0]), .data_i(beat.data),
      .stored_o(stored), .overflowed_o(overflowed), .level_o(level),
      .client_clk_i(far_clk), .client_rst_i(rst), .client_halt_i(rst),
      .client_o({client.tvalid, client.tlast, client.tdata}), .client_ready_i(client.tready)
  );

  qt_mac_rules u_rules (far_clk, rst, client.tvalid, client.tlast, client.tready);

  always_ff @(posedge clk) begin
    stored_q <= rst ? 0 : stored_q + 32'(stored);
    overflowed_q <= rst ? 0 : overflowed_q + 32'(overflowed);
  end
endmodule
