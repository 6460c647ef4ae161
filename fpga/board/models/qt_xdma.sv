// Stands in for XDMA. Its clock is the reference pin's, and stops in reset. The bench is the master.
module qt_xdma (
    input  logic sys_clk_gt, sys_clk, sys_rst_n, pci_exp_rxp, pci_exp_rxn,
    output logic pci_exp_txp, pci_exp_txn, axi_aclk, axi_aresetn,

    output logic        m_axil_awvalid, m_axil_wvalid, m_axil_bready, m_axil_arvalid, m_axil_rready,
    output logic [31:0] m_axil_awaddr, m_axil_wdata, m_axil_araddr,
    output logic [3:0]  m_axil_wstrb,
    input  logic        m_axil_awready, m_axil_wready, m_axil_bvalid, m_axil_arready, m_axil_rvalid,
    input  logic [1:0]  m_axil_bresp, m_axil_rresp,
    input  logic [31:0] m_axil_rdata,

    input logic        usr_irq_req, s_axis_c2h_tvalid_0, s_axis_c2h_tlast_0, m_axis_h2c_tready_0,
    input logic [7:0]  s_axis_c2h_tkeep_0,
    input logic [63:0] s_axis_c2h_tdata_0
);

  bit clocked_q;
  bit [7:0] released_q;

  always @(negedge sys_clk_gt) begin
    clocked_q  <= sys_rst_n;
    released_q <= sys_rst_n ? {released_q[6:0], 1'b1} : '0;
  end

  assign axi_aclk = sys_clk_gt && clocked_q;
  assign axi_aresetn = released_q[7];

endmodule
