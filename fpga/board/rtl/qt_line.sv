// The 100G MAC on the QSFP28 cage, without FEC.
module qt_line
  import qt_shell_pkg::*;
  import qt_board_pkg::*;
(
    input  logic       ref_clk_p_i,
    input  logic       ref_clk_n_i,
    input  logic [3:0] rx_p_i,
    input  logic [3:0] rx_n_i,
    output logic [3:0] tx_p_o,
    output logic [3:0] tx_n_o,

    input logic system_clk_i,
    input logic reset_i,
    input logic reset_receiver_i,
    input logic loopback_i,

    output logic         clk_o,
    output logic         mac_rst_o,
    output mac_status_t  status_o,
    input  mac_control_t control_i,
    output line_beat_t   rx_o,
    input  line_beat_t   tx_i,
    output logic         tx_ready_o
);

  qt_line_mac u_mac (
      .gt_ref_clk_p  (ref_clk_p_i),
      .gt_ref_clk_n  (ref_clk_n_i),
      .gt_rxp_in     (rx_p_i),
      .gt_rxn_in     (rx_n_i),
      .gt_txp_out    (tx_p_o),
      .gt_txn_out    (tx_n_o),
      .gt_loopback_in({4{1'b0, loopback_i, 1'b0}}),  // near-end PMA

      .init_clk               (system_clk_i),
      .sys_reset              (reset_i),
      .gtwiz_reset_tx_datapath(1'b0),
      .gtwiz_reset_rx_datapath(reset_receiver_i),
      .core_tx_reset          (1'b0),
      .core_rx_reset          (1'b0),
      .gt_txusrclk2           (clk_o),
      .rx_clk                 (clk_o),
      .usr_tx_reset           (mac_rst_o),
      .usr_rx_reset           (status_o.rx_reset),

      .rx_axis_tvalid      (rx_o.valid),
      .rx_axis_tlast       (rx_o.last),
      .rx_axis_tuser       (rx_o.error),
      .rx_axis_tkeep       (rx_o.keep),
      .rx_axis_tdata       (rx_o.data),
      .stat_rx_aligned     (status_o.locked),
      .stat_rx_local_fault (status_o.local_fault),
      .stat_rx_remote_fault(status_o.remote_fault),
      .ctl_rx_enable       (1'b1),
      .ctl_rx_force_resync (1'b0),
      .ctl_rx_test_pattern (1'b0),

      .tx_axis_tvalid     (tx_i.valid),
      .tx_axis_tlast      (tx_i.last),
      .tx_axis_tuser      (tx_i.error),
      .tx_axis_tkeep      (tx_i.keep),
      .tx_axis_tdata      (tx_i.data),
      .tx_axis_tready     (tx_ready_o),
      .ctl_tx_enable      (control_i.tx_enable),
      .ctl_tx_send_rfi    (control_i.send_remote_fault),
      .ctl_tx_send_idle   (control_i.send_idle),
      .ctl_tx_send_lfi    (1'b0),
      .ctl_tx_test_pattern(1'b0),
      .tx_preamblein      ('0),

      .core_drp_reset(1'b0),
      .drp_clk       (1'b0),
      .drp_addr      ('0),
      .drp_di        ('0),
      .drp_en        (1'b0),
      .drp_we        (1'b0)
  );

endmodule
