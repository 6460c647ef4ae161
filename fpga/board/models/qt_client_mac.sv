// Stands in for the 10G/25G Ethernet Subsystem. gt_rxp_in says that there is a signal, and gt_rxn_in
// that the far end reports a fault; gt_txp_out, that it sees a link. The bench supplies `arriving`.
module qt_client_mac (
    input  logic gt_rxp_in, gt_rxn_in,
    output logic gt_txp_out, gt_txn_out,

    input  logic       qpll0clk_in, qpll0refclk_in, gtwiz_reset_qpll0lock_in,
    input  logic       qpll1clk_in, qpll1refclk_in, gtwiz_reset_qpll1lock_in,
    output logic       gtwiz_reset_qpll0reset_out,
    input  logic [2:0] txoutclksel_in_0, rxoutclksel_in_0, gt_loopback_in_0,

    input  logic dclk, sys_reset, gt_reset_all_in_0, gt_tx_reset_in_0, gt_rx_reset_in_0,
    output logic gt_reset_tx_done_out_0, gt_reset_rx_done_out_0, tx_clk_out_0, rx_clk_out_0,
    input  logic rx_core_clk_0, tx_reset_0, rx_reset_0, rx_serdes_reset_0,

    output logic        rx_axis_tvalid_0, rx_axis_tlast_0, rx_axis_tuser_0,
    output logic [7:0]  rx_axis_tkeep_0,
    output logic [63:0] rx_axis_tdata_0,
    output logic        stat_rx_status_0, stat_rx_local_fault_0, stat_rx_remote_fault_0,
    input  logic        ctl_rx_enable_0, ctl_rx_check_preamble_0, ctl_rx_check_sfd_0,
    input  logic        ctl_rx_delete_fcs_0, ctl_rx_ignore_fcs_0, ctl_rx_process_lfi_0,
    input  logic        ctl_rx_force_resync_0, ctl_rx_custom_preamble_enable_0,
    input  logic        ctl_rx_test_pattern_0, ctl_rx_test_pattern_enable_0,
    input  logic        ctl_rx_data_pattern_select_0,
    input  logic [7:0]  ctl_rx_min_packet_len_0,
    input  logic [14:0] ctl_rx_max_packet_len_0,

    input  logic        tx_axis_tvalid_0, tx_axis_tlast_0, tx_axis_tuser_0,
    input  logic [7:0]  tx_axis_tkeep_0,
    input  logic [63:0] tx_axis_tdata_0,
    output logic        tx_axis_tready_0,
    input  logic        ctl_tx_enable_0, ctl_tx_send_rfi_0, ctl_tx_send_idle_0, ctl_tx_send_lfi_0,
    input  logic        ctl_tx_fcs_ins_enable_0, ctl_tx_ignore_fcs_0, ctl_tx_custom_preamble_enable_0,
    input  logic        ctl_tx_test_pattern_0, ctl_tx_test_pattern_enable_0,
    input  logic        ctl_tx_test_pattern_select_0, ctl_tx_data_pattern_select_0,
    input  logic [3:0]  ctl_tx_ipg_value_0,
    input  logic [55:0] tx_preamblein_0,
    input  logic [57:0] ctl_tx_test_pattern_seed_a_0, ctl_tx_test_pattern_seed_b_0
);

  qt_shell_pkg::client_beat_t arriving, sent;
  bit [5:0] tx_starting_q, rx_starting_q;

  always @(posedge dclk) begin
    gtwiz_reset_qpll0reset_out <= gt_reset_all_in_0;
    if (gtwiz_reset_qpll0lock_in && !gt_reset_tx_done_out_0) tx_starting_q <= tx_starting_q + 1'b1;
    if (gt_reset_tx_done_out_0 && !gt_reset_rx_done_out_0) rx_starting_q <= rx_starting_q + 1'b1;
    if (gt_reset_all_in_0 || gt_tx_reset_in_0) tx_starting_q <= '0;
    if (gt_reset_all_in_0 || gt_rx_reset_in_0) rx_starting_q <= '0;
  end

  assign {gt_reset_tx_done_out_0, gt_reset_rx_done_out_0} = {&tx_starting_q, &rx_starting_q};
  assign tx_clk_out_0 = qpll0clk_in;
  assign rx_clk_out_0 = qpll0clk_in && gt_rxp_in;
  assign stat_rx_local_fault_0 = !stat_rx_status_0;
  assign stat_rx_remote_fault_0 = stat_rx_status_0 && gt_rxn_in;
  assign gt_txp_out = gt_reset_tx_done_out_0 && !ctl_tx_send_rfi_0 && !ctl_tx_send_lfi_0;

  qt_mac_model #(.beat_t(qt_shell_pkg::client_beat_t)) u_model (
      .clk_i(tx_clk_out_0),
      .tx_rst_i(tx_reset_0),
      .rx_rst_i(rx_reset_0 || !ctl_rx_enable_0),
      .tx_enable_i(ctl_tx_enable_0),
      .signals_fault_i(!gt_txp_out || ctl_tx_send_idle_0),
      .tx_i({tx_axis_tvalid_0, tx_axis_tlast_0, tx_axis_tuser_0, tx_axis_tkeep_0, tx_axis_tdata_0}),
      .tx_ready_o(tx_axis_tready_0),
      .sent_o(sent),
      .signal_i(gt_rxp_in),
      .arriving_i(arriving),
      .locked_o(stat_rx_status_0),
      .rx_o({rx_axis_tvalid_0, rx_axis_tlast_0, rx_axis_tuser_0, rx_axis_tkeep_0, rx_axis_tdata_0})
  );

endmodule
