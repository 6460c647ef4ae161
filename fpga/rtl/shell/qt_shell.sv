// The static shell: all of the encryptor but the ciphers, the MACs and the configuration port.
//
// clk_i is the 100G MAC's clock, 322.265625 MHz. Each client direction has its own, 156.25 MHz.
// Hold rst_i for sixteen cycles of the slowest clock, with all of them running.
module qt_shell
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter logic [31:0] LastPn = '1
) (
    input logic clk_i,
    input logic rst_i,
    input logic tick_i,  // one cycle each millisecond

    input  axil_req_t axil_i,
    output axil_rsp_t axil_o,

    input  logic             client_rx_clk_i  [Ports],
    input  client_beat_t     client_rx_i      [Ports],
    input  logic             client_tx_clk_i  [Ports],
    output client_beat_t     client_tx_o      [Ports],
    input  logic [Ports-1:0] client_tx_ready_i,
    output logic             client_carrier_o,  // on clk_i; low: no client port may show a link

    input  line_beat_t line_rx_i,
    output line_beat_t line_tx_o,
    input  logic       line_tx_ready_i,

    output slot_req_t        slot_o            [Slots],
    input  slot_rsp_t        slot_i            [Slots],
    output logic [Slots-1:0] slot_needs_clock_o,

    output config_req_t config_o,
    input  config_rsp_t config_i,

    output logic    generating_o,
    output levels_t levels_o
);

  logic rx_rst[Ports], tx_rst[Ports], tx_halt[Ports];
  guard_t guard;

  for (genvar port = 0; port < Ports; port++) begin : gen_reset
    qt_sync u_rx (.clk_i(client_rx_clk_i[port]), .level_i(rst_i), .level_o(rx_rst[port]));
    qt_sync u_tx (.clk_i(client_tx_clk_i[port]), .level_i(rst_i), .level_o(tx_rst[port]));
    qt_sync u_halt (.clk_i(client_tx_clk_i[port]), .level_i(guard.halt), .level_o(tx_halt[port]));
  end

  // Control
  address_t source, destination;
  logic [13:0] cell_limit_bytes;
  generator_t generator;
  word_write_t key_word, image_word, test_word;
  key_command_t key_command;
  logic [31:0] lifetime_ticks, slot_identity[Slots];
  key_status_t keys;
  slot_command_t slot_command;
  slot_state_e slot_state[Slots];
  test_offer_t test_offer;
  test_result_t test_result;
  logic test_read;
  count_t counts[Counts];

  qt_registers u_registers (
      .source_o          (source),
      .destination_o     (destination),
      .cell_limit_bytes_o(cell_limit_bytes),
      .generator_o       (generator),
      .key_word_o        (key_word),
      .key_command_o     (key_command),
      .lifetime_ticks_o  (lifetime_ticks),
      .key_status_i      (keys),
      .erasing_i         (guard.erasing),
      .upset_i           (guard.upset),
      .carrier_o         (client_carrier_o),
      .slot_command_o    (slot_command),
      .image_word_o      (image_word),
      .slot_state_i      (slot_state),
      .slot_identity_i   (slot_identity),
      .test_word_o       (test_word),
      .test_offer_o      (test_offer),
      .test_read_o       (test_read),
      .test_result_i     (test_result),
      .counts_i          (counts),
      .levels_i          (levels_o),
      .*
  );

  send_key_t send_key;
  logic opens, between_frames, accepted, path_upset, key_slot;
  key_use_t sent, receive_claim, receive_release;
  key_req_t key;
  logic [Slots-1:0] key_ready, hung, wiping;
  upsets_t upsets;

  qt_protection #(.LastPn(LastPn)) u_protection (
      .key_word_i(key_word),
      .key_command_i(key_command),
      .lifetime_ticks_i(lifetime_ticks),
      .slot_command_i(slot_command),
      .image_word_i(image_word),
      .path_i('{
          opens: opens,
          between_frames: between_frames,
          sent: sent,
          receive_claim: receive_claim,
          receive_release: receive_release,
          accepted: accepted,
          key_ready: key_ready,
          hung: hung
      }),
      .path_upset_i(path_upset),
      .modules_busy_i(|wiping),
      .keys_o(keys),
      .send_key_o(send_key),
      .key_o(key),
      .key_slot_o(key_slot),
      .slot_state_o(slot_state),
      .guard_o(guard),
      .upsets_o(upsets),
      .*
  );

  // Slots
  beat_t to_encrypt, to_decrypt, encrypted[Slots], decrypted[Slots], returned[Slots][2], test_beat;
  logic [Slots-1:0] encrypt_valid, encrypt_ready, decrypt_valid, decrypt_ready;
  logic [Slots-1:0][1:0] test_valid, test_ready, test_returned;
  logic encrypt_pause, decrypt_pause;
  logic [127:0] test_nonce;

  for (genvar slot = 0; slot < Slots; slot++) begin : gen_slot
    qt_slot u_slot (
        .clk_i,
        .rst_i        (guard.halt),
        .erasing_i    (guard.erasing),
        .wipe_i       (guard.wipe),
        .state_i      (slot_state[slot]),
        .key_valid_i  (key.valid && key_slot == 1'(slot)),
        .key_i        (key),
        .key_ready_o  (key_ready[slot]),
        .identity_o   (slot_identity[slot]),
        .hung_o       (hung[slot]),
        .wiping_o     (wiping[slot]),
        .valid_i      ({decrypt_valid[slot], encrypt_valid[slot]}),
        .ready_o      ({decrypt_ready[slot], encrypt_ready[slot]}),
        .beat_i       ('{to_encrypt, to_decrypt}),
        .pause_i      ({decrypt_pause, encrypt_pause}),
        .beat_o       (returned[slot]),
        .test_valid_i (test_valid[slot]),
        .test_ready_o (test_ready[slot]),
        .test_beat_i  (test_beat),
        .test_nonce_i (test_nonce),
        .test_result_o(test_returned[slot]),
        .req_o        (slot_o[slot]),
        .rsp_i        (slot_i[slot]),
        .needs_clock_o(slot_needs_clock_o[slot])
    );

    assign encrypted[slot] = returned[slot][Transmit];
    assign decrypted[slot] = returned[slot][Receive];
  end

  qt_test_port u_test_port (
      .clk_i,
      .rst_i,
      .testing_i (slot_state[0] == SlotStateTesting || slot_state[1] == SlotStateTesting),
      .word_i    (test_word),
      .offer_i   (test_offer),
      .read_i    (test_read),
      .result_o  (test_result),
      .valid_o   (test_valid),
      .ready_i   (test_ready),
      .beat_o    (test_beat),
      .nonce_o   (test_nonce),
      .returned_i(test_returned),
      .beat_i    (returned)
  );

  // Datapath
  client_beat_t client_rx[Ports];
  count_t arrived, dropped, cell_sent, delivered, overflowed;
  fate_e fate;
  receive_faults_t faults;
  logic found;
  finding_t finding;

  qt_traffic u_traffic (
      .settings_i(generator),
      .has_key_i (send_key.sending),
      .rx_clk_i  (client_rx_clk_i),
      .rx_rst_i  (rx_rst),
      .rx_i      (client_rx_i),
      .rx_o      (client_rx),
      .tx_clk_i  (client_tx_clk_i),
      .tx_rst_i  (tx_rst),
      .tx_halt_i (tx_halt),
      .tx_i      (client_tx_o),
      .tx_ready_i(client_tx_ready_i),
      .running_o (generating_o),
      .found_o   (found),
      .finding_o (finding),
      .*
  );

  qt_transmit u_transmit (
      .halt_i            (guard.halt),
      .closed_i          (guard.closed),
      .destination_i     (destination),
      .source_i          (source),
      .cell_limit_bytes_i(cell_limit_bytes),
      .client_clk_i      (client_rx_clk_i),
      .client_rst_i      (rx_rst),
      .client_i          (client_rx),
      .key_i             (send_key),
      .slot_of_i         (keys.slots[Transmit]),
      .opens_o           (opens),
      .between_frames_o  (between_frames),
      .sent_o            (sent),
      .slot_beat_o       (to_encrypt),
      .slot_valid_o      (encrypt_valid),
      .slot_ready_i      (encrypt_ready),
      .slot_beat_i       (encrypted),
      .pause_o           (encrypt_pause),
      .line_o            (line_tx_o),
      .line_ready_i      (line_tx_ready_i),
      .arrived_o         (arrived),
      .fate_o            (fate),
      .dropped_o         (dropped),
      .cell_o            (cell_sent),
      .ingress_level_o   (levels_o.ingress),
      .cell_level_o      (levels_o.to_send),
      .*
  );

  qt_receive u_receive (
      .rst_i           (guard.halt),
      .egress_rst_i    (rst_i || guard.wipe),
      .line_i          (line_rx_i),
      .live_i          (keys.live[Receive]),
      .slot_of_i       (keys.slots[Receive]),
      .receiving_i     (keys.receiving),
      .claim_o         (receive_claim),
      .release_o       (receive_release),
      .accepted_o      (accepted),
      .upset_o         (path_upset),
      .slot_beat_o     (to_decrypt),
      .slot_valid_o    (decrypt_valid),
      .slot_ready_i    (decrypt_ready),
      .slot_beat_i     (decrypted),
      .pause_o         (decrypt_pause),
      .client_clk_i    (client_tx_clk_i),
      .client_rst_i    (tx_rst),
      .client_halt_i   (tx_halt),
      .client_o        (client_tx_o),
      .client_ready_i  (client_tx_ready_i),
      .faults_o        (faults),
      .delivered_o     (delivered),
      .overflowed_o    (overflowed),
      .received_level_o(levels_o.received),
      .verified_level_o(levels_o.verified),
      .egress_level_o  (levels_o.egress),
      .*
  );

  qt_events u_events (
      .arrived_i   (arrived),
      .fate_i      (fate),
      .dropped_i   (dropped),
      .cell_sent_i (cell_sent),
      .accepted_i  (accepted),
      .faults_i    (faults),
      .delivered_i (delivered),
      .overflowed_i(overflowed),
      .found_i     (found),
      .finding_i   (finding),
      .upsets_i    (upsets),
      .counts_o    (counts)
  );

endmodule
