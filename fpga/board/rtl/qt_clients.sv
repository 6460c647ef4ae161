// Ten 10G Ethernet subsystems on the FMC's ten lanes. The core leaves out its shared logic, as it
// would otherwise want a reference clock pin for each of the three quads, and the FMC has one.
module qt_clients
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
  import qt_board_pkg::*;
(
    input  logic             ref_clk_p_i,
    input  logic             ref_clk_n_i,
    input  logic [Ports-1:0] rx_p_i,
    input  logic [Ports-1:0] rx_n_i,
    output logic [Ports-1:0] tx_p_o,
    output logic [Ports-1:0] tx_n_o,

    input logic             system_clk_i,
    input logic             reset_i,
    input logic [Ports-1:0] reset_receiver_i,

    output logic             clk_o     [Ports],
    output logic [Ports-1:0] mac_rst_o,
    output mac_status_t      status_o  [Ports],
    input  mac_control_t     control_i [Ports],
    output client_beat_t     rx_o      [Ports],
    input  client_beat_t     tx_i      [Ports],
    output logic [Ports-1:0] tx_ready_o
);

  localparam int unsigned Quads = (Ports + 3) / 4;
  localparam logic [2:0] ProgrammableDivider = 3'b101;

  logic ref_clk, unused_half;
  logic [Quads-1:0] pll_clk, pll_ref_clk, pll_locked;
  logic [4*Quads-1:0] pll_reset;

  IBUFDS_GTE3 u_reference (
      .I    (ref_clk_p_i),
      .IB   (ref_clk_n_i),
      .CEB  (1'b0),
      .O    (ref_clk),
      .ODIV2(unused_half)
  );

  assign pll_reset[4*Quads-1:Ports] = '0;

  for (genvar quad = 0; quad < Quads; quad++) begin : gen_quad
    // The transceiver wizard's settings for 66 times 156.25 MHz.
    GTHE3_COMMON #(
        .BIAS_CFG3       (16'h0040),
        .POR_CFG         (16'h0004),
        .QPLL0_CFG0      (16'h321C),
        .QPLL0_CFG1      (16'h1018),
        .QPLL0_CFG2      (16'h0048),
        .QPLL0_CFG3      (16'h0120),
        .QPLL0_CFG4      (16'h0009),
        .QPLL0_CP        (10'h01F),
        .QPLL0_FBDIV     (66),
        .QPLL0_INIT_CFG0 (16'h02B2),
        .QPLL0_INIT_CFG1 (8'h00),
        .QPLL0_LOCK_CFG  (16'h21E8),
        .QPLL0_LPF       (10'h3FC),
        .QPLL0_REFCLK_DIV(1)
    ) u_pll (
        .BGBYPASSB     (1'b1),
        .BGMONITORENB  (1'b1),
        .BGPDB         (1'b1),
        .BGRCALOVRD    (5'h1F),
        .BGRCALOVRDENB (1'b1),
        .RCALENB       (1'b1),
        .GTREFCLK00    (ref_clk),
        .QPLL0REFCLKSEL(3'b001),
        .QPLL0PD       (1'b0),
        .QPLL0LOCKEN   (1'b1),
        .QPLL0RESET    (|pll_reset[4*quad+:4]),
        .QPLL0LOCK     (pll_locked[quad]),
        .QPLL0OUTCLK   (pll_clk[quad]),
        .QPLL0OUTREFCLK(pll_ref_clk[quad]),
        .QPLL1PD       (1'b1),
        .QPLL1RESET    (1'b1)
    );
  end

  for (genvar port = 0; port < Ports; port++) begin : gen_port
    logic recovered_clk, tx_done, rx_done, tx_started, rx_started, tx_rst_q, rx_rst_q, serdes_rst;

    qt_sync #(.Width(2)) u_done (
        .clk_i  (clk_o[port]),
        .level_i({tx_done, rx_done}),
        .level_o({tx_started, rx_started})
    );

    always_ff @(posedge clk_o[port]) {tx_rst_q, rx_rst_q} <= ~{tx_started, rx_started};

    qt_sync u_serdes (.clk_i(recovered_clk), .level_i(rx_rst_q), .level_o(serdes_rst));

    assign mac_rst_o[port] = tx_rst_q;
    assign status_o[port].rx_reset = rx_rst_q;

    qt_client_mac u_mac (
        .gt_rxp_in (rx_p_i[port]),
        .gt_rxn_in (rx_n_i[port]),
        .gt_txp_out(tx_p_o[port]),
        .gt_txn_out(tx_n_o[port]),

        .qpll0clk_in               (pll_clk[port/4]),
        .qpll0refclk_in            (pll_ref_clk[port/4]),
        .gtwiz_reset_qpll0lock_in  (pll_locked[port/4]),
        .gtwiz_reset_qpll0reset_out(pll_reset[port]),
        .qpll1clk_in               (1'b0),
        .qpll1refclk_in            (1'b0),
        .gtwiz_reset_qpll1lock_in  (1'b0),
        .txoutclksel_in_0          (ProgrammableDivider),
        .rxoutclksel_in_0          (ProgrammableDivider),
        .gt_loopback_in_0          ('0),

        .dclk                  (system_clk_i),
        .sys_reset             (reset_i),
        .gt_reset_all_in_0     (reset_i),
        .gt_tx_reset_in_0      (1'b0),
        .gt_rx_reset_in_0      (reset_receiver_i[port]),
        .gt_reset_tx_done_out_0(tx_done),
        .gt_reset_rx_done_out_0(rx_done),
        .tx_clk_out_0          (clk_o[port]),
        .rx_clk_out_0          (recovered_clk),
        .rx_core_clk_0         (clk_o[port]),
        .tx_reset_0            (tx_rst_q),
        .rx_reset_0            (rx_rst_q),
        .rx_serdes_reset_0     (serdes_rst),

        .rx_axis_tvalid_0      (rx_o[port].valid),
        .rx_axis_tlast_0       (rx_o[port].last),
        .rx_axis_tuser_0       (rx_o[port].error),
        .rx_axis_tkeep_0       (rx_o[port].keep),
        .rx_axis_tdata_0       (rx_o[port].data),
        .stat_rx_status_0      (status_o[port].locked),
        .stat_rx_local_fault_0 (status_o[port].local_fault),
        .stat_rx_remote_fault_0(status_o[port].remote_fault),

        .ctl_rx_enable_0                (1'b1),
        .ctl_rx_check_preamble_0        (1'b1),
        .ctl_rx_check_sfd_0             (1'b1),
        .ctl_rx_delete_fcs_0            (1'b1),
        .ctl_rx_ignore_fcs_0            (1'b0),
        .ctl_rx_min_packet_len_0        (8'd64),
        .ctl_rx_max_packet_len_0        (15'(MaxFrameBytes + 4)),
        .ctl_rx_process_lfi_0           (1'b0),
        .ctl_rx_force_resync_0          (1'b0),
        .ctl_rx_custom_preamble_enable_0(1'b0),
        .ctl_rx_test_pattern_0          (1'b0),
        .ctl_rx_test_pattern_enable_0   (1'b0),
        .ctl_rx_data_pattern_select_0   (1'b0),

        .tx_axis_tvalid_0  (tx_i[port].valid),
        .tx_axis_tlast_0   (tx_i[port].last),
        .tx_axis_tuser_0   (tx_i[port].error),
        .tx_axis_tkeep_0   (tx_i[port].keep),
        .tx_axis_tdata_0   (tx_i[port].data),
        .tx_axis_tready_0  (tx_ready_o[port]),
        .ctl_tx_enable_0   (control_i[port].tx_enable),
        .ctl_tx_send_rfi_0 (control_i[port].send_remote_fault),
        .ctl_tx_send_idle_0(control_i[port].send_idle),

        .ctl_tx_send_lfi_0              (1'b0),
        .ctl_tx_fcs_ins_enable_0        (1'b1),
        .ctl_tx_ignore_fcs_0            (1'b0),
        .ctl_tx_ipg_value_0             (4'd12),
        .ctl_tx_custom_preamble_enable_0(1'b0),
        .tx_preamblein_0                ('0),
        .ctl_tx_test_pattern_0          (1'b0),
        .ctl_tx_test_pattern_enable_0   (1'b0),
        .ctl_tx_test_pattern_select_0   (1'b0),
        .ctl_tx_data_pattern_select_0   (1'b0),
        .ctl_tx_test_pattern_seed_a_0   ('0),
        .ctl_tx_test_pattern_seed_b_0   ('0)
    );
  end

endmodule
