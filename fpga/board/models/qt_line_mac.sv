// Stands in for the 100G MAC. Its clock is the reference pin's, which the bench runs at the core's
// rate. It receives what it sends, in loopback or while gt_rxp_in says that a fibre is looped.
module qt_line_mac (
    input  logic        gt_ref_clk_p, gt_ref_clk_n,
    input  logic [3:0]  gt_rxp_in, gt_rxn_in,
    output logic [3:0]  gt_txp_out, gt_txn_out,
    input  logic [11:0] gt_loopback_in,

    input  logic init_clk, sys_reset, gtwiz_reset_tx_datapath, gtwiz_reset_rx_datapath,
    input  logic core_tx_reset, core_rx_reset, rx_clk,
    output logic gt_txusrclk2, usr_tx_reset, usr_rx_reset,

    output logic         rx_axis_tvalid, rx_axis_tlast, rx_axis_tuser,
    output logic [63:0]  rx_axis_tkeep,
    output logic [511:0] rx_axis_tdata,
    output logic         stat_rx_aligned, stat_rx_local_fault, stat_rx_remote_fault,
    input  logic         ctl_rx_enable, ctl_rx_force_resync, ctl_rx_test_pattern,

    input  logic         tx_axis_tvalid, tx_axis_tlast, tx_axis_tuser,
    input  logic [63:0]  tx_axis_tkeep,
    input  logic [511:0] tx_axis_tdata,
    output logic         tx_axis_tready,
    input  logic         ctl_tx_enable, ctl_tx_send_rfi, ctl_tx_send_idle, ctl_tx_send_lfi,
    input  logic         ctl_tx_test_pattern,
    input  logic [55:0]  tx_preamblein,

    input logic        core_drp_reset, drp_clk, drp_en, drp_we,
    input logic [9:0]  drp_addr,
    input logic [15:0] drp_di
);

  qt_shell_pkg::line_beat_t sent;
  bit [6:0] tx_starting_q, rx_starting_q;
  bit [3:0] unaligned_q;

  assign gt_txusrclk2 = gt_ref_clk_p;
  assign {usr_tx_reset, usr_rx_reset} = ~{&tx_starting_q, &rx_starting_q};
  assign stat_rx_local_fault = !stat_rx_aligned;

  always @(posedge gt_txusrclk2) begin
    tx_starting_q <= sys_reset || gtwiz_reset_tx_datapath ? '0 : tx_starting_q + 7'(usr_tx_reset);
    rx_starting_q <= sys_reset || gtwiz_reset_rx_datapath ? '0 : rx_starting_q + 7'(usr_rx_reset);
    stat_rx_remote_fault <= stat_rx_aligned && ctl_tx_send_rfi;
    unaligned_q <= stat_rx_aligned || usr_tx_reset ? '0 : unaligned_q + 4'(!(&unaligned_q));
    if (&unaligned_q && (ctl_tx_enable || !ctl_tx_send_rfi)) begin
      $fatal(1, "%m: the transmitter must send remote fault until the receiver is aligned");
    end
  end

  // 100 Gb/s is 1,280 bytes in 33 cycles.
  qt_mac_model #(.beat_t(qt_shell_pkg::line_beat_t), .WireBytes(1280), .PerCycles(33)) u_model (
      .clk_i(gt_txusrclk2),
      .tx_rst_i(usr_tx_reset),
      .rx_rst_i(usr_rx_reset || !ctl_rx_enable),
      .tx_enable_i(ctl_tx_enable),
      .signals_fault_i(ctl_tx_send_rfi || ctl_tx_send_lfi || ctl_tx_send_idle),
      .tx_i({tx_axis_tvalid, tx_axis_tlast, tx_axis_tuser, tx_axis_tkeep, tx_axis_tdata}),
      .tx_ready_o(tx_axis_tready),
      .sent_o(sent),
      .signal_i(&gt_rxp_in || gt_loopback_in == {4{3'b010}}),
      .arriving_i(sent),
      .locked_o(stat_rx_aligned),
      .rx_o({rx_axis_tvalid, rx_axis_tlast, rx_axis_tuser, rx_axis_tkeep, rx_axis_tdata})
  );

endmodule
