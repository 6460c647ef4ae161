// From the line to the clients: cell buffer, the way through a slot, verifier, unpacker and egress
// buffers.
module qt_receive
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic       clk_i,
    input logic       rst_i,
    input logic       egress_rst_i,  // only once the clients' side has stopped
    input line_beat_t line_i,

    input  logic [Numbers-1:0] live_i,
    input  logic [Numbers-1:0] slot_of_i,
    input  key_use_t           receiving_i,
    output key_use_t           claim_o,
    output key_use_t           release_o,
    output logic               accepted_o,
    output logic               upset_o,

    output beat_t            slot_beat_o,
    output logic [Slots-1:0] slot_valid_o,
    input  logic [Slots-1:0] slot_ready_i,
    input  beat_t            slot_beat_i [Slots],
    output logic             pause_o,

    input  logic             client_clk_i  [Ports],
    input  logic             client_rst_i  [Ports],
    input  logic             client_halt_i [Ports],
    output client_beat_t     client_o      [Ports],
    input  logic [Ports-1:0] client_ready_i,

    output receive_faults_t faults_o,
    output count_t          delivered_o,  // the amount is the frame's bytes
    output count_t          overflowed_o,
    output logic [11:0]     received_level_o,
    output logic [9:0]      verified_level_o,
    output logic [10:0]     egress_level_o
);

  logic cell_valid, cell_ready, cell_last, cell_malformed;
  word_count_t cell_words;
  words_t cell_data;

  qt_line_buffer u_buffer (
      .valid_o     (cell_valid),
      .ready_i     (cell_ready),
      .last_o      (cell_last),
      .malformed_o (cell_malformed),
      .words_o     (cell_words),
      .data_o      (cell_data),
      .overflowed_o(faults_o.overflow),
      .not_a_cell_o(faults_o.malformed[0]),
      .level_o     (received_level_o),
      .*
  );

  logic ready, tag_valid, malformed;
  tag_t tag;
  beat_t encrypted, decrypted;
  cell_id_t id;

  qt_deframer u_deframer (
      .valid_i    (cell_valid),
      .ready_o    (cell_ready),
      .last_i     (cell_last),
      .malformed_i(cell_malformed),
      .words_i    (cell_words),
      .data_i     (cell_data),
      .no_key_o   (faults_o.no_key[0]),
      .unusable_o (faults_o.malformed[2]),
      .beat_o     (encrypted),
      .ready_i    (ready),
      .tag_valid_o(tag_valid),
      .tag_o      (tag),
      .malformed_o(malformed),
      .*
  );

  qt_slot_router u_router (
      .beat_i (encrypted),
      .ready_o(ready),
      .beat_o (decrypted),
      .id_o   (id),
      .*
  );

  logic clear_valid, clear_ready;
  clear_beat_t clear;
  segment_t segment;
  frame_beat_t frame;

  qt_verifier u_verifier (
      .tag_valid_i(tag_valid),
      .tag_i      (tag),
      .malformed_i(malformed),
      .beat_i     (decrypted),
      .id_i       (id),
      .malformed_o(faults_o.malformed[1]),
      .bad_tag_o  (faults_o.bad_tag),
      .no_key_o   (faults_o.no_key[1]),
      .replayed_o (faults_o.replay),
      .valid_o    (clear_valid),
      .ready_i    (clear_ready),
      .beat_o     (clear),
      .level_o    (verified_level_o),
      .*
  );

  qt_record_parser u_parser (
      .clk_i,
      .rst_i,
      .valid_i  (clear_valid),
      .ready_o  (clear_ready),
      .beat_i   (clear),
      .segment_o(segment)
  );

  qt_reassembler u_reassembler (
      .clk_i,
      .rst_i,
      .segment_i   (segment),
      .beat_o      (frame),
      .bad_record_o(faults_o.bad_record),
      .orphaned_o  (faults_o.orphan),
      .abandoned_o (faults_o.abandoned),
      .wrong_size_o(faults_o.wrong_size)
  );

  logic [Ports-1:0] stored, overflowed;
  logic [10:0] levels[Ports];
  port_t port_q;
  frame_bytes_t bytes_q;

  for (genvar port = 0; port < Ports; port++) begin : gen_port
    qt_egress u_egress (
        .clk_i,
        .rst_i         (egress_rst_i),
        .valid_i       (frame.valid && frame.port == port_t'(port)),
        .first_i       (frame.first),
        .last_i        (frame.last),
        .last_bytes_i  (frame.bytes[5:0]),
        .data_i        (frame.data),
        .stored_o      (stored[port]),
        .overflowed_o  (overflowed[port]),
        .level_o       (levels[port]),
        .client_clk_i  (client_clk_i[port]),
        .client_rst_i  (client_rst_i[port]),
        .client_halt_i (client_halt_i[port]),
        .client_o      (client_o[port]),
        .client_ready_i(client_ready_i[port])
    );
  end

  always_ff @(posedge clk_i) {port_q, bytes_q} <= {frame.port, frame.bytes};

  assign delivered_o  = count_of(|stored, port_q, 32'(bytes_q));
  assign overflowed_o = count_of(|overflowed, port_q);

  qt_maximum #(.Inputs(Ports), .Width(11)) u_fullest (
      .clk_i,
      .rst_i,
      .values_i (levels),
      .maximum_o(egress_level_o)
  );

endmodule
