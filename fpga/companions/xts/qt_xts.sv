// An XTS-AES-256 bridge between the link layers of a SATA host and a disk.
//
// Stream 0 faces the host and stream 1 the disk. A packet is a frame without its CRC. The link
// cores mark broken frames and resets in `user` (qt_sata_pkg), act on the same marks from the
// bridge, and send a frame that is not data again until the other end has taken it.
module qt_xts
  import qt_companion_pkg::*;
  import qt_sata_pkg::*;
  import qt_xts_pkg::*;
  import qt_xts_regs_pkg::qt_xts_regs__in_t, qt_xts_regs_pkg::qt_xts_regs__out_t;
  import qt_xts_regs_codes_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  axil_req_t axil_i,
    output axil_rsp_t axil_o,

    input  stream_t in_i       [2],
    output logic    in_ready_o [2],
    output stream_t out_o      [2],
    input  logic    out_ready_i[2]
);

  // ---- Registers and keys

  qt_xts_regs__in_t to_software;
  qt_xts_regs__out_t from_software;
  key_state_e key_state;
  key_word_t keys[2], tweak_key;
  logic scrub, scrub_edge, halted, fault, refusal, drop;

  qt_xts_regs_port u_registers (.hwif_i(to_software), .hwif_o(from_software), .*);

  wire key_write = from_software.key.req && from_software.key.req_is_wr;

  assign to_software.status.key.next = key_state;
  assign to_software.status.halted.next = halted;
  assign to_software.key.wr_ack = key_write;
  assign to_software.refusals.count.incr = refusal;
  assign to_software.faults.count.incr = fault;
  assign to_software.drops.count.incr = drop;

  qt_xts_keys u_keys (
      .clk_i,
      .rst_i,
      .write_i     (key_write),
      .word_i      (from_software.key.wr_data.word),
      .erase_i     (from_software.command.erase.value),
      .state_o     (key_state),
      .encrypt_o   (keys[Disk]),
      .decrypt_o   (keys[Host]),
      .tweak_o     (tweak_key),
      .scrub_o     (scrub),
      .scrub_edge_o(scrub_edge)
  );

  // ---- Frames

  logic [1:0] link_resets, valid, ready, room, push, commit, discard, cipher, holds_blocks;
  word_t words[2];
  token_t token;
  logic [31:0] word, tweak;
  logic judge, whole, judged, passes, data_begins, data_ended, invites, bad_data;
  logic opens, tweak_valid, ends_block, ends_sector;
  kind_e kind;
  fields_t fields;
  transfer_t transfer;
  sector_t sector;

  wire restarts = rst_i || link_resets != '0;
  wire flush = restarts || fault;
  // Nothing that happens on a link may hold a scrub up.
  wire flush_blocks = scrub ? scrub_edge : flush;
  wire scrubs = scrub && tweak_valid;

  qt_xts_frames u_frames (
      .clk_i,
      .rst_i        (restarts),
      .flush_i      (flush),
      .valid_i      (valid),
      .ready_o      (ready),
      .words_i      (words),
      .judge_o      (judge),
      .whole_o      (whole),
      .kind_o       (kind),
      .fields_o     (fields),
      .judged_i     (judged),
      .passes_i     (passes),
      .abort_i      (refusal || fault),
      .halted_i     (halted),
      .transfer_i   (transfer),
      .data_begins_o(data_begins),
      .data_ended_o (data_ended),
      .invites_o    (invites),
      .bad_data_o   (bad_data),
      .tweak_valid_i(tweak_valid),
      .ends_block_i (ends_block),
      .cipher_o     (cipher),
      .word_o       (word),
      .room_i       (room),
      .push_o       (push),
      .token_o      (token),
      .commit_o     (commit),
      .discard_o    (discard)
  );

  qt_xts_tracker u_tracker (
      .clk_i,
      .rst_i         (restarts),
      .keyed_i       (key_state == KeyStateReady),
      .holds_blocks_i(holds_blocks != '0),
      .judge_i       (judge),
      .whole_i       (whole),
      .kind_i        (kind),
      .fields_i      (fields),
      .judged_o      (judged),
      .passes_o      (passes),
      .transfer_o    (transfer),
      .data_begins_i (data_begins),
      .data_ended_i  (data_ended),
      .invites_i     (invites),
      .bad_data_i    (bad_data),
      .sector_ends_i (cipher != '0 && ends_sector),
      .opens_o       (opens),
      .sector_o      (sector),
      .halted_o      (halted),
      .fault_o       (fault),
      .refusal_o     (refusal),
      .drop_o        (drop)
  );

  // ---- Ciphers

  qt_xts_tweak u_tweak (
      .clk_i,
      .key_i        (tweak_key),
      .open_i       (opens || scrub_edge),
      .sector_i     (sector),
      .valid_o      (tweak_valid),
      .advance_i    (cipher != '0 || scrubs),
      .word_o       (tweak),
      .ends_block_o (ends_block),
      .ends_sector_o(ends_sector)
  );

  wire [31:0] tweaked = scrub ? '0 : word ^ tweak;

  for (genvar side = 0; side < 2; side++) begin : gen_side
    qt_xts_intake u_intake (
        .clk_i,
        .rst_i,
        .in_i        (in_i[side]),
        .in_ready_o  (in_ready_o[side]),
        .link_reset_o(link_resets[side]),
        .link_reset_i(restarts),
        .valid_o     (valid[side]),
        .ready_i     (ready[side]),
        .word_o      (words[side])
    );

    qt_xts_lane #(.Inverse(side == Host)) u_lane (
        .clk_i,
        .rst_i,
        .key_i         (keys[side]),
        .flush_i       (flush),
        .link_reset_i  (link_resets[1-side]),
        .flush_blocks_i(flush_blocks),
        .restart_i     (opens),
        .scrub_i       (scrub),
        .room_o        (room[side]),
        .push_i        (push[side]),
        .token_i       (token),
        .commit_i      (commit[side]),
        .discard_i     (discard[side]),
        .cipher_i      (cipher[side] || scrubs),
        .ends_block_i  (ends_block),
        .word_i        (tweaked),
        .tweak_i       (tweak),
        .holds_blocks_o(holds_blocks[side]),
        .out_o         (out_o[side]),
        .out_ready_i   (out_ready_i[side])
    );
  end

endmodule
