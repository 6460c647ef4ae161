// The VCU108: its pins, the vendor's cores, the board's logic, the shell and two partitions.
// This has been simulated against models of those cores, and never built or run.
module qt_vcu108
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
  import qt_board_pkg::*;
#(
    parameter logic [63:0] Stamp = '0,
    parameter int unsigned TickCycles = 125_000
) (
    input  logic       system_clk_p,
    input  logic       system_clk_n,
    input  logic       button,
    output logic [2:0] leds,

    input  logic pcie_clk_p,
    input  logic pcie_clk_n,
    input  logic pcie_reset_n,
    input  logic pcie_rx_p,
    input  logic pcie_rx_n,
    output logic pcie_tx_p,
    output logic pcie_tx_n,

    input  logic       qsfp_clk_p,
    input  logic       qsfp_clk_n,
    input  logic [3:0] qsfp_rx_p,
    input  logic [3:0] qsfp_rx_n,
    output logic [3:0] qsfp_tx_p,
    output logic [3:0] qsfp_tx_n,
    input  logic       qsfp_present_n,
    output logic       qsfp_select_n,
    output logic       qsfp_reset_n,
    output logic       qsfp_low_power,

    input  logic             fmc_clk_p,
    input  logic             fmc_clk_n,
    input  logic [Ports-1:0] fmc_rx_p,
    input  logic [Ports-1:0] fmc_rx_n,
    output logic [Ports-1:0] fmc_tx_p,
    output logic [Ports-1:0] fmc_tx_n
);

  logic oscillator, system_clk;
  icap_req_t icap_req;
  icap_rsp_t icap_rsp;
  logic [31:0] unused_readback;

  IBUFDS u_oscillator (.I(system_clk_p), .IB(system_clk_n), .O(oscillator));
  BUFG u_system_clk (.I(oscillator), .O(system_clk));

  // Nothing is read back: the configuration memory holds keys.
  ICAPE3 u_icap (
      .CLK    (system_clk),
      .CSIB   (icap_req.csib),
      .RDWRB  (icap_req.rdwrb),
      .I      (icap_req.i),
      .O      (unused_readback),
      .AVAIL  (icap_rsp.avail),
      .PRDONE (icap_rsp.prdone),
      .PRERROR(icap_rsp.prerror)
  );

  logic pcie_clk, pcie_rst;
  host_req_t host_req;
  host_rsp_t host_rsp;

  qt_pcie u_pcie (
      .ref_clk_p_i(pcie_clk_p),
      .ref_clk_n_i(pcie_clk_n),
      .rst_ni     (pcie_reset_n),
      .rx_p_i     (pcie_rx_p),
      .rx_n_i     (pcie_rx_n),
      .tx_p_o     (pcie_tx_p),
      .tx_n_o     (pcie_tx_n),
      .clk_o      (pcie_clk),
      .rst_o      (pcie_rst),
      .host_o     (host_req),
      .host_i     (host_rsp)
  );

  logic core_clk, reset_line, reset_line_receiver, loopback, line_mac_rst, line_mac_ready;
  mac_status_t line_status;
  mac_control_t line_control;
  line_beat_t line_mac_rx, line_mac_tx;

  assign {qsfp_select_n, qsfp_reset_n, qsfp_low_power} = {1'b1, !reset_line, 1'b0};

  qt_line u_line (
      .ref_clk_p_i     (qsfp_clk_p),
      .ref_clk_n_i     (qsfp_clk_n),
      .rx_p_i          (qsfp_rx_p),
      .rx_n_i          (qsfp_rx_n),
      .tx_p_o          (qsfp_tx_p),
      .tx_n_o          (qsfp_tx_n),
      .system_clk_i    (system_clk),
      .reset_i         (reset_line),
      .reset_receiver_i(reset_line_receiver),
      .loopback_i      (loopback),
      .clk_o           (core_clk),
      .mac_rst_o       (line_mac_rst),
      .status_o        (line_status),
      .control_i       (line_control),
      .rx_o            (line_mac_rx),
      .tx_i            (line_mac_tx),
      .tx_ready_o      (line_mac_ready)
  );

  logic client_clk[Ports], reset_clients;
  logic [Ports-1:0] reset_client_receiver, client_mac_rst, client_mac_ready;
  mac_status_t client_status[Ports];
  mac_control_t client_control[Ports];
  client_beat_t client_mac_rx[Ports], client_mac_tx[Ports];

  qt_clients u_clients (
      .ref_clk_p_i     (fmc_clk_p),
      .ref_clk_n_i     (fmc_clk_n),
      .rx_p_i          (fmc_rx_p),
      .rx_n_i          (fmc_rx_n),
      .tx_p_o          (fmc_tx_p),
      .tx_n_o          (fmc_tx_n),
      .system_clk_i    (system_clk),
      .reset_i         (reset_clients),
      .reset_receiver_i(reset_client_receiver),
      .clk_o           (client_clk),
      .mac_rst_o       (client_mac_rst),
      .status_o        (client_status),
      .control_i       (client_control),
      .rx_o            (client_mac_rx),
      .tx_i            (client_mac_tx),
      .tx_ready_o      (client_mac_ready)
  );

  logic core_rst, tick, line_tx_ready, client_carrier;
  logic [Ports-1:0] client_tx_ready;
  axil_req_t axil_req;
  axil_rsp_t axil_rsp;
  config_req_t config_req;
  config_rsp_t config_rsp;
  line_beat_t line_rx, line_tx;
  client_beat_t client_rx[Ports], client_tx[Ports];

  qt_board #(.Stamp(Stamp), .TickCycles(TickCycles)) u_board (
      .system_clk_i           (system_clk),
      .button_i               (button),
      .line_absent_i          (qsfp_present_n),
      .leds_o                 (leds),
      .icap_o                 (icap_req),
      .icap_i                 (icap_rsp),
      .pcie_clk_i             (pcie_clk),
      .pcie_rst_i             (pcie_rst),
      .host_i                 (host_req),
      .host_o                 (host_rsp),
      .core_clk_i             (core_clk),
      .reset_line_o           (reset_line),
      .reset_line_receiver_o  (reset_line_receiver),
      .loopback_o             (loopback),
      .line_mac_rst_i         (line_mac_rst),
      .line_status_i          (line_status),
      .line_control_o         (line_control),
      .line_mac_rx_i          (line_mac_rx),
      .line_mac_tx_o          (line_mac_tx),
      .line_mac_ready_i       (line_mac_ready),
      .client_clk_i           (client_clk),
      .reset_clients_o        (reset_clients),
      .reset_client_receiver_o(reset_client_receiver),
      .client_mac_rst_i       (client_mac_rst),
      .client_status_i        (client_status),
      .client_control_o       (client_control),
      .client_mac_rx_i        (client_mac_rx),
      .client_mac_tx_o        (client_mac_tx),
      .client_mac_ready_i     (client_mac_ready),
      .core_rst_o             (core_rst),
      .core_tick_o            (tick),
      .axil_o                 (axil_req),
      .axil_i                 (axil_rsp),
      .config_i               (config_req),
      .config_o               (config_rsp),
      .line_rx_o              (line_rx),
      .line_tx_i              (line_tx),
      .line_tx_ready_o        (line_tx_ready),
      .client_carrier_i       (client_carrier),
      .client_rx_o            (client_rx),
      .client_tx_i            (client_tx),
      .client_tx_ready_o      (client_tx_ready)
  );

  slot_req_t slot_req[Slots];
  slot_rsp_t slot_rsp[Slots];
  logic [Slots-1:0] unused_needs_clock;
  logic unused_generating;
  levels_t unused_levels;

  qt_shell u_shell (
      .clk_i             (core_clk),
      .rst_i             (core_rst),
      .tick_i            (tick),
      .axil_i            (axil_req),
      .axil_o            (axil_rsp),
      .client_rx_clk_i   (client_clk),
      .client_rx_i       (client_rx),
      .client_tx_clk_i   (client_clk),
      .client_tx_o       (client_tx),
      .client_tx_ready_i (client_tx_ready),
      .client_carrier_o  (client_carrier),
      .line_rx_i         (line_rx),
      .line_tx_o         (line_tx),
      .line_tx_ready_i   (line_tx_ready),
      .slot_o            (slot_req),
      .slot_i            (slot_rsp),
      .slot_needs_clock_o(unused_needs_clock),
      .config_o          (config_req),
      .config_i          (config_rsp),
      .generating_o      (unused_generating),
      .levels_o          (unused_levels)
  );

  qt_region u_slot_0 (.clk_i(core_clk), .req_i(slot_req[0]), .rsp_o(slot_rsp[0]));
  qt_region u_slot_1 (.clk_i(core_clk), .req_i(slot_req[1]), .rsp_o(slot_rsp[1]));

endmodule
