// The shell's ports with nothing behind them, so that the bench can play a shell that misbehaves.
/* verilator lint_off UNDRIVEN */
/* verilator lint_off UNUSEDSIGNAL */
/* verilator lint_off DECLFILENAME */
module qt_shell
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input  logic             clk_i, rst_i, tick_i,
    input  axil_req_t        axil_i,
    output axil_rsp_t        axil_o,
    input  logic             client_rx_clk_i[Ports], client_tx_clk_i[Ports],
    input  client_beat_t     client_rx_i[Ports],
    output client_beat_t     client_tx_o[Ports],
    input  logic [Ports-1:0] client_tx_ready_i,
    output logic             client_carrier_o,
    input  line_beat_t       line_rx_i,
    output line_beat_t       line_tx_o,
    input  logic             line_tx_ready_i,
    output slot_req_t        slot_o[Slots],
    input  slot_rsp_t        slot_i[Slots],
    output logic [Slots-1:0] slot_needs_clock_o,
    output config_req_t      config_o,
    input  config_rsp_t      config_i,
    output logic             generating_o,
    output levels_t          levels_o
);

  // The real shell's bus port, before one register that holds an address and a word.
  logic request, writes, mute;
  register_address_t address;
  logic [31:0] word, stored_q;

  qt_axil_port #(
      .axil_req_t(axil_req_t),
      .axil_rsp_t(axil_rsp_t),
      .register_address_t(register_address_t)
  ) u_port (
      .request_o(request),
      .writes_o (writes),
      .address_o(address),
      .data_o   (word),
      .written_i(request && writes && !mute),
      .read_i   (request && !writes && !mute),
      .data_i   (stored_q - 32'(address)),
      .*
  );

  always_ff @(posedge clk_i) if (request && writes) stored_q <= word + 32'(address);

endmodule
