// The verifier, under any cells, tags and delays. One cell is watched, and its beats are marked. If
// a marked beat ever leaves, that cell was well formed, its key live, and its whole tag right.
module qt_release_proof
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic               clk_i,
    input logic               reset_i,
    input logic               tag_valid_i,
    input tag_t               tag_i,
    input logic               malformed_i,
    input logic               watch_i,      // the cell of this tag
    input beat_t              beat_i,
    input cell_id_t           id_i,
    input logic [Numbers-1:0] live_i,
    input key_use_t           receiving_i,
    input logic               ready_i
);

  localparam int unsigned Depth = 2;
  localparam int unsigned Mark = BeatBits - 1;

  logic rst_i, valid;
  clear_beat_t released;

  qt_proof_reset u_reset (.clk_i, .reset_i, .rst_o(rst_i));

  qt_verifier #(.Depth(Depth), .TagDepth(Depth)) u_verifier (
      .valid_o    (valid),
      .beat_o     (released),
      .pause_o    (),
      .release_o  (),
      .accepted_o (),
      .malformed_o(),
      .bad_tag_o  (),
      .no_key_o   (),
      .replayed_o (),
      .upset_o    (),
      .level_o    (),
      .*
  );

  logic [1:0] waiting_q, ahead_q;  // tags in all, and before the watched one
  logic chosen_q, ended_q, judged_q, malformed_q, authentic_q, verified_q;
  logic after_trailer_q, new_tag_q;
  number_t number_q;
  logic tag_bit_q;

  wire ends = beat_i.valid && beat_i.kind != Payload;
  wire chooses = tag_valid_i && watch_i && !chosen_q;
  // A cell's tag comes at any time before its Trailer, so its first beats may be marked earlier.
  logic marked_q, in_cell_q;
  wire marked = in_cell_q ? marked_q : beat_i.data[Mark];
  wire watched = chosen_q && ahead_q == '0 && !ended_q;

  always_ff @(posedge clk_i) begin
    {after_trailer_q, new_tag_q} <= {ends, tag_valid_i};
    waiting_q <= waiting_q + 2'(tag_valid_i) - 2'(ends);
    if (beat_i.valid) {in_cell_q, marked_q} <= {!ends, marked};
    if (chooses) begin
      {chosen_q, tag_bit_q, malformed_q} <= {1'b1, tag_i[0], malformed_i};
      ahead_q <= waiting_q - 2'(ends);
    end else if (ends && ahead_q != '0) begin
      ahead_q <= ahead_q - 1'b1;
    end
    judged_q <= ends && watched;
    if (ends && watched) begin
      {ended_q, number_q} <= {1'b1, id_i.number};
      // Any first bit and flag must come out of the queue, so the queued tag is this cell's own.
      authentic_q <= beat_i.kind == Trailer && tag_t'(beat_i.data) == u_verifier.claimed.tag
          && beat_i.data[0] == tag_bit_q && !malformed_q;
    end
    if (judged_q) verified_q <= authentic_q && live_i[number_q];
    if (rst_i) {waiting_q, chosen_q, ended_q, judged_q, verified_q, in_cell_q} <= '0;
  end

  always_comb begin
    // The slot interface and the deframer promise these.
    assume (!(after_trailer_q && beat_i.valid));
    assume (!(tag_valid_i && 32'(waiting_q) == Depth));
    assume (!ends || waiting_q > 2'(new_tag_q));
    if (beat_i.valid) assume (ends ? marked == watched : beat_i.data[Mark] == marked);

    if (!rst_i && valid && released.data[BeatWords-1][31]) assert (verified_q);
  end

endmodule
