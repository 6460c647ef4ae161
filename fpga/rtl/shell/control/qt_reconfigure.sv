// The state of both slots, and the way to the configuration port.
//
// A module goes isolated, loading, checking, isolated, resetting, testing, resetting, ready. The
// second reset leaves nothing of the test inside. Only a ready slot takes a live key, only an
// isolated one is loaded, and the way back from ready erases its keys.
(* keep_hierarchy = "yes" *)
module qt_reconfigure
  import qt_codes_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  slot_command_t command_i,
    input  word_write_t   image_word_i,
    output slot_state_e   state_o      [Slots],

    input logic [Slots-1:0] holds_keys_i,
    input logic [Slots-1:0] timed_out_i,

    output config_req_t config_o,
    input  config_rsp_t config_i
);

  // Both a reset and the last key's way through the table fit in this.
  localparam int unsigned SettleCycles = 2 * qt_slot_pkg::ResetCycles;

  logic [$clog2(SettleCycles)-1:0] dwell_q[Slots];
  logic [Slots-1:0] settled, tested_q, loadable_q;
  logic [Slots-1:0] isolate_q, begin_load_q, end_load_q, test_q, commission_q, starting;
  logic starts;

  function automatic logic [Slots-1:0] ordered(slot_action_e action);
    return Slots'(command_i.valid && command_i.action == action && !rst_i) << command_i.slot;
  endfunction

  always_ff @(posedge clk_i) begin
    isolate_q <= ordered(SlotActionIsolate) | timed_out_i;
    begin_load_q <= ordered(SlotActionBeginLoad);
    end_load_q <= ordered(SlotActionEndLoad);
    test_q <= ordered(SlotActionTest);
    commission_q <= ordered(SlotActionCommission);
  end

  for (genvar slot = 0; slot < Slots; slot++) begin : gen_slot
    assign settled[slot] = &dwell_q[slot];
  end

  assign starting = begin_load_q & loadable_q;
  assign starts = |starting;

  always_ff @(posedge clk_i) begin
    config_o.start <= starts;
    config_o.finish <= 1'b0;
    config_o.valid <= image_word_i.valid && state_o[config_o.slot] == SlotStateLoading;
    if (image_word_i.valid) config_o.data <= image_word_i.word;
    if (starts) config_o.slot <= starting[1];

    for (int slot = 0; slot < Slots; slot++) begin
      dwell_q[slot] <= '0;
      loadable_q[slot] <= state_o[slot]
          inside {SlotStateIsolated, SlotStateLoading, SlotStateChecking, SlotStateFailed};
      unique case (state_o[slot])
        SlotStateIsolated:
        if (test_q[slot]) begin
          state_o[slot]  <= SlotStateResetting;
          tested_q[slot] <= 1'b0;
        end
        SlotStateLoading:
        if (isolate_q[slot] || starts) state_o[slot] <= SlotStateFailed;
        else if (end_load_q[slot]) begin
          state_o[slot] <= SlotStateChecking;
          config_o.finish <= 1'b1;
        end
        SlotStateChecking:
        if (isolate_q[slot] || starts || config_i.error) state_o[slot] <= SlotStateFailed;
        else if (config_i.done) state_o[slot] <= SlotStateIsolated;
        SlotStateFailed: ;
        SlotStateResetting:
        if (isolate_q[slot]) state_o[slot] <= SlotStateIsolated;
        else if (settled[slot]) state_o[slot] <= tested_q[slot] ? SlotStateReady : SlotStateTesting;
        else dwell_q[slot] <= dwell_q[slot] + 1'b1;
        SlotStateTesting:
        if (isolate_q[slot]) state_o[slot] <= SlotStateClosing;
        else if (commission_q[slot] && !holds_keys_i[slot]) begin
          state_o[slot]  <= SlotStateResetting;
          tested_q[slot] <= 1'b1;
        end
        SlotStateReady: if (isolate_q[slot]) state_o[slot] <= SlotStateClosing;
        SlotStateClosing:
        if (settled[slot]) state_o[slot] <= SlotStateIsolated;
        else if (!holds_keys_i[slot]) dwell_q[slot] <= dwell_q[slot] + 1'b1;
      endcase
      if (starting[slot]) state_o[slot] <= SlotStateLoading;
      if (rst_i) state_o[slot] <= SlotStateIsolated;
    end
    if (rst_i) config_o <= '0;
  end

endmodule
