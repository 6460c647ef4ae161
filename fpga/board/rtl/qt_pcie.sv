// XDMA on one lane, for its AXI4-Lite master alone. Its DMA streams lead nowhere.
module qt_pcie
  import qt_board_pkg::*;
(
    input  logic ref_clk_p_i,
    input  logic ref_clk_n_i,
    input  logic rst_ni,
    input  logic rx_p_i,
    input  logic rx_n_i,
    output logic tx_p_o,
    output logic tx_n_o,

    output logic      clk_o,
    output logic      rst_o,
    output host_req_t host_o,
    input  host_rsp_t host_i
);

  logic ref_clk, fabric_ref_clk, axi_rst_n;
  logic [31:WindowBits] unused_awaddr, unused_araddr;

  IBUFDS_GTE3 u_reference (
      .I    (ref_clk_p_i),
      .IB   (ref_clk_n_i),
      .CEB  (1'b0),
      .O    (ref_clk),
      .ODIV2(fabric_ref_clk)
  );

  assign rst_o = !axi_rst_n;

  qt_xdma u_xdma (
      .sys_clk_gt (ref_clk),
      .sys_clk    (fabric_ref_clk),
      .sys_rst_n  (rst_ni),
      .pci_exp_rxp(rx_p_i),
      .pci_exp_rxn(rx_n_i),
      .pci_exp_txp(tx_p_o),
      .pci_exp_txn(tx_n_o),
      .axi_aclk   (clk_o),
      .axi_aresetn(axi_rst_n),

      .m_axil_awvalid(host_o.awvalid),
      .m_axil_awaddr ({unused_awaddr, host_o.awaddr}),
      .m_axil_awready(host_i.write_ready),
      .m_axil_wvalid (host_o.wvalid),
      .m_axil_wdata  (host_o.wdata),
      .m_axil_wstrb  (host_o.wstrb),
      .m_axil_wready (host_i.write_ready),
      .m_axil_bvalid (host_i.bvalid),
      .m_axil_bresp  ('0),
      .m_axil_bready (host_o.bready),
      .m_axil_arvalid(host_o.arvalid),
      .m_axil_araddr ({unused_araddr, host_o.araddr}),
      .m_axil_arready(host_i.arready),
      .m_axil_rvalid (host_i.rvalid),
      .m_axil_rdata  (host_i.rdata),
      .m_axil_rresp  ('0),
      .m_axil_rready (host_o.rready),

      .usr_irq_req        (1'b0),
      .s_axis_c2h_tvalid_0(1'b0),
      .s_axis_c2h_tlast_0 (1'b0),
      .s_axis_c2h_tkeep_0 ('0),
      .s_axis_c2h_tdata_0 ('0),
      .m_axis_h2c_tready_0(1'b1)
  );

endmodule
