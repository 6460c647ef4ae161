// Joins the generated register block to the shell's own types. Every access is answered within a
// few cycles, whatever state the rest of the shell is in.
(* keep_hierarchy = "yes" *)
module qt_registers
  import qt_codes_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  axil_req_t axil_i,
    output axil_rsp_t axil_o,

    output address_t    source_o,
    output address_t    destination_o,
    output logic [13:0] cell_limit_bytes_o,
    output generator_t  generator_o,

    output word_write_t  key_word_o,
    output key_command_t key_command_o,
    output logic [31:0]  lifetime_ticks_o,
    /* verilator lint_off UNUSEDSIGNAL */  // `live` repeats the states
    input  key_status_t  key_status_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic         erasing_i,
    input  logic         upset_i,
    output logic         carrier_o,

    output slot_command_t slot_command_o,
    output word_write_t   image_word_o,
    input  slot_state_e   slot_state_i   [Slots],
    input  logic [31:0]   slot_identity_i[Slots],

    output word_write_t  test_word_o,
    output test_offer_t  test_offer_o,
    output logic         test_read_o,
    input  test_result_t test_result_i,

    input count_t  counts_i[Counts],
    input levels_t levels_i
);

  qt_regs_pkg::qt_regs__in_t in;
  /* verilator lint_off UNUSEDSIGNAL */  // byte enables and reserved bits
  qt_regs_pkg::qt_regs__out_t out;
  /* verilator lint_on UNUSEDSIGNAL */

  logic request, writes, written, read;
  register_address_t address;
  logic [31:0] write_data, read_data;
  logic [3:0] unused_flags;

  qt_axil_port #(axil_req_t, axil_rsp_t, register_address_t) u_port (
      .request_o(request),
      .writes_o (writes),
      .address_o(address),
      .data_o   (write_data),
      .written_i(written),
      .read_i   (read),
      .data_i   (read_data),
      .*
  );

  qt_regs u_regs (
      .clk                 (clk_i),
      .rst                 (rst_i),
      .s_cpuif_req         (request),
      .s_cpuif_req_is_wr   (writes),
      .s_cpuif_addr        (address & ~register_address_t'(3)),
      .s_cpuif_wr_data     (write_data),
      .s_cpuif_wr_biten    ('1),
      .s_cpuif_req_stall_wr(unused_flags[0]),
      .s_cpuif_req_stall_rd(unused_flags[1]),
      .s_cpuif_rd_ack      (read),
      .s_cpuif_rd_err      (unused_flags[2]),
      .s_cpuif_rd_data     (read_data),
      .s_cpuif_wr_ack      (written),
      .s_cpuif_wr_err      (unused_flags[3]),
      .hwif_in             (in),
      .hwif_out            (out)
  );

  assign source_o = {out.source_high.value.value, out.source_low.value.value};
  assign destination_o = {out.destination_high.value.value, out.destination_low.value.value};
  assign cell_limit_bytes_o = out.cell_limit.bytes.value;
  assign lifetime_ticks_o = out.key_lifetime.ticks.value;
  assign generator_o = '{
          ports: out.generator.ports.value,
          frame_bytes: out.generator.frame_bytes.value,
          burst_cycles: out.generator_burst.cycles.value,
          pause_ticks: out.generator_burst.pause_ticks.value
      };

  logic count_read_q, count_ready, test_read_done_q;
  count_e counter_q;
  port_t port_q;
  logic [63:0] count;

  always_ff @(posedge clk_i) begin
    key_word_o <= out.key_data.req ? {1'b1, out.key_data.wr_data.word} : '0;
    image_word_o <= out.config_data.req ? {1'b1, out.config_data.wr_data.word} : '0;
    test_word_o <= out.test_data.req ? {1'b1, out.test_data.wr_data.word} : '0;
    {key_command_o.valid, slot_command_o.valid, test_offer_o.valid} <= '0;
    if (out.key_command.req) begin
      key_command_o <= '{
          valid: 1'b1,
          action: key_action_e'(out.key_command.wr_data.action),
          direction: out.key_command.wr_data.direction,
          number: out.key_command.wr_data.association,
          slot: out.key_command.wr_data.slot,
          variant: out.key_command.wr_data.variant
      };
    end
    if (out.slot_command.req) begin
      slot_command_o <= '{
          valid: 1'b1,
          action: slot_action_e'(out.slot_command.wr_data.action),
          slot: out.slot_command.wr_data.slot
      };
    end
    if (out.test_offer.req) begin
      test_offer_o <= '{
          valid: 1'b1,
          kind: qt_slot_pkg::kind_e'(out.test_offer.wr_data.kind),
          bytes: out.test_offer.wr_data.bytes,
          direction: out.test_offer.wr_data.direction,
          slot: out.test_offer.wr_data.slot
      };
    end
    carrier_o <= out.carrier.mode.value == CarrierModeKept
        || (out.carrier.mode.value == CarrierModeWhileSending && key_status_i.sending.valid);
    test_read_o <= out.test_result.req;
    test_read_done_q <= test_read_o;
    count_read_q <= out.counter_select.req;
    if (out.counter_select.req) begin
      counter_q <= count_e'(out.counter_select.wr_data.which);
      port_q <= out.counter_select.wr_data.port;
    end
  end

  qt_counters u_counters (
      .clk_i,
      .rst_i,
      .counts_i,
      .read_i   (count_read_q),
      .counter_i(counter_q),
      .port_i   (port_q),
      .read_o   (count_ready),
      .value_o  (count)
  );

  always_comb begin
    in.build[0].value.next = BuildIdentity[63:32];
    in.build[1].value.next = BuildIdentity[31:0];

    in.key_data.wr_ack = key_word_o.valid;
    in.key_command.wr_ack = key_command_o.valid;
    {in.key_status.receive_3.next, in.key_status.receive_2.next,
     in.key_status.receive_1.next, in.key_status.receive_0.next,
     in.key_status.transmit_3.next, in.key_status.transmit_2.next,
     in.key_status.transmit_1.next, in.key_status.transmit_0.next} = key_status_i.states;
    in.key_status.slots.next = key_status_i.slots;
    {in.key_status.sending.next, in.key_status.send_number.next} = key_status_i.sending;
    {in.key_status.receiving.next, in.key_status.receive_number.next} = key_status_i.receiving;
    in.key_status.busy.next = key_status_i.busy;
    in.key_status.refused.next = key_status_i.refused;
    in.cells_sent.value.next = key_status_i.cells_sent;
    in.protection.erasing.next = erasing_i;
    in.protection.upset.next = upset_i;

    in.slot_command.wr_ack = slot_command_o.valid;
    in.config_data.wr_ack = image_word_o.valid;
    for (int slot = 0; slot < Slots; slot++) begin
      in.slot_status[slot].state.next   = slot_state_i[slot];
      in.slot_identity[slot].value.next = slot_identity_i[slot];
    end

    in.test_data.wr_ack = test_word_o.valid;
    in.test_offer.wr_ack = test_offer_o.valid;
    in.test_status.waiting.next = test_result_i.waiting;
    in.test_status.result_valid.next = test_result_i.valid;
    in.test_status.result_kind.next = test_result_i.kind;
    in.test_status.result_bytes.next = test_result_i.bytes;
    in.test_result.rd_ack = test_read_done_q;
    in.test_result.rd_data.word = test_result_i.word;

    in.counter_select.wr_ack = count_ready;
    in.counter_value[0].value.next = count[31:0];
    in.counter_value[1].value.next = count[63:32];

    in.port_levels.ingress.next = levels_i.ingress;
    in.port_levels.egress.next = levels_i.egress;
    in.cell_levels.to_send.next = levels_i.to_send;
    in.cell_levels.received.next = levels_i.received;
    in.cell_levels.verified.next = levels_i.verified;
  end

endmodule
