// All the state that decides what keys and slots may do, behind two structs, so that it can run
// twice. No key passes through it, and its reset leaves no output undefined.
module qt_rules
  import qt_codes_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter logic [31:0] LastPn = '1
) (
    input  logic       clk_i,
    input  rules_in_t  in_i,
    output rules_out_t out_o
);

  slot_state_e slot_state[Slots];
  logic [Slots-1:0] holds_keys, timed_out;

  for (genvar slot = 0; slot < Slots; slot++) begin : gen_slot
    assign out_o.slot_state[slot] = slot_state[slot];
  end

  qt_keys #(.LastPn(LastPn)) u_keys (
      .clk_i,
      .rst_i            (in_i.reset_keys),
      .tick_i           (in_i.tick),
      .scrub_i          (in_i.scrub),
      .key_word_i       (in_i.key_word),
      .command_i        (in_i.key_command),
      .lifetime_ticks_i (in_i.lifetime_ticks),
      .status_o         (out_o.keys),
      .send_key_o       (out_o.send_key),
      .opens_i          (in_i.path.opens),
      .between_frames_i (in_i.path.between_frames),
      .sent_i           (in_i.path.sent),
      .receive_claim_i  (in_i.path.receive_claim),
      .receive_release_i(in_i.path.receive_release),
      .accepted_i       (in_i.path.accepted),
      .slot_state_i     (slot_state),
      .key_ready_i      (in_i.path.key_ready),
      .store_o          (out_o.store),
      .delivery_o       (out_o.delivery),
      .holds_keys_o     (holds_keys),
      .timed_out_o      (timed_out)
  );

  qt_reconfigure u_reconfigure (
      .clk_i,
      .rst_i       (in_i.reset_slots),
      .command_i   (in_i.slot_command),
      .image_word_i(in_i.image_word),
      .state_o     (slot_state),
      .holds_keys_i(holds_keys),
      .timed_out_i (timed_out | in_i.path.hung),
      .config_o    (out_o.configuration),
      .config_i    (in_i.configuration)
  );

endmodule
