// The host's way to the registers. An access that gets no answer can hang the host, so each goes
// first to the system clock, which answers for the shell whenever the shell cannot.
module qt_host
  import qt_shell_pkg::*;
  import qt_board_pkg::*;
(
    input  logic      pcie_clk_i,
    input  logic      pcie_rst_i,
    input  host_req_t host_i,
    output host_rsp_t host_o,

    input  logic                                 system_clk_i,
    input  logic                                 system_rst_i,
    input  logic                                 running_i,
    output logic                                 stuck_o,  // asks for running_i to fall
    input  qt_card_regs_pkg::qt_card_regs__in_t  card_i,
    output qt_card_regs_pkg::qt_card_regs__out_t card_o,

    input  logic      core_clk_i,
    input  logic      core_rst_i,
    output axil_req_t shell_o,
    /* verilator lint_off UNUSEDSIGNAL */  // its responses are always OKAY
    input  axil_rsp_t shell_i
    /* verilator lint_on UNUSEDSIGNAL */
);

  localparam int unsigned ShellBits = $bits(register_address_t);
  localparam int unsigned CardBits = qt_card_regs_pkg::QT_CARD_REGS_MIN_ADDR_WIDTH;

  // PCIe's clock
  logic idle, busy_q, wrote_q, bvalid_q, rvalid_q, writes, reads, answered;
  logic [31:0] read_data;

  assign writes = idle && !busy_q && host_i.awvalid && host_i.wvalid;
  assign reads = idle && !busy_q && host_i.arvalid && !writes;
  assign host_o = '{
          write_ready: writes,
          bvalid: bvalid_q && !pcie_rst_i,  // the clock may have stopped
          arready: reads,
          rvalid: rvalid_q && !pcie_rst_i,
          rdata: read_data
      };

  always_ff @(posedge pcie_clk_i) begin
    if (writes || reads) {busy_q, wrote_q} <= {1'b1, writes};
    if (answered && busy_q) {bvalid_q, rvalid_q} <= {wrote_q, !wrote_q};
    if ((bvalid_q && host_i.bready) || (rvalid_q && host_i.rready) || pcie_rst_i) begin
      {busy_q, bvalid_q, rvalid_q} <= '0;
    end
  end

  // The system clock
  logic start, done_q, waiting_q, for_card, for_shell, card_read, card_written;
  logic shell_idle, shell_done;
  logic [31:0] data_q, card_data, shell_data;
  logic [8:0] waited_q;
  logic [3:0] unused_flags;
  access_t access;

  qt_bus_crossing u_from_pcie (
      .src_clk_i(pcie_clk_i),
      .idle_o   (idle),
      .start_i  ((writes || reads) && !pcie_rst_i),
      // A write of less than a word goes to an address where nothing is.
      .access_i ('{
          writes: writes,
          address: !writes ? host_i.araddr : &host_i.wstrb ? host_i.awaddr : '1,
          data: writes ? host_i.wdata : '0
      }),
      .done_o   (answered),
      .data_o   (read_data),
      .dst_clk_i(system_clk_i),
      .dst_rst_i(system_rst_i),
      .start_o  (start),
      .access_o (access),
      .done_i   (done_q),
      .data_i   (data_q)
  );

  assign for_card = start && access.address >> (CardBits - 1) == 1;
  assign for_shell = start && access.address >> ShellBits == 0 && running_i && shell_idle;
  assign stuck_o = waited_q[8];

  always_ff @(posedge system_clk_i) begin
    done_q <= (start && !for_card && !for_shell) || card_read || card_written
        || (waiting_q && (shell_done || !running_i));
    data_q <= card_read ? card_data : waiting_q && shell_done ? shell_data : '1;
    waiting_q <= for_shell || (waiting_q && !shell_done && running_i);
    waited_q <= waiting_q ? waited_q + 1'b1 : '0;
  end

  qt_card_regs u_card (
      .clk                 (system_clk_i),
      .rst                 (system_rst_i),
      .s_cpuif_req         (for_card),
      .s_cpuif_req_is_wr   (access.writes),
      .s_cpuif_addr        ({access.address[CardBits-1:2], 2'b0}),
      .s_cpuif_wr_data     (access.data),
      .s_cpuif_wr_biten    ('1),
      .s_cpuif_req_stall_wr(unused_flags[0]),
      .s_cpuif_req_stall_rd(unused_flags[1]),
      .s_cpuif_rd_ack      (card_read),
      .s_cpuif_rd_err      (unused_flags[2]),
      .s_cpuif_rd_data     (card_data),
      .s_cpuif_wr_ack      (card_written),
      .s_cpuif_wr_err      (unused_flags[3]),
      .hwif_in             (card_i),
      .hwif_out            (card_o)
  );

  // The core's clock
  logic core_start, awvalid_q, wvalid_q, arvalid_q;
  /* verilator lint_off UNUSEDSIGNAL */  // the upper address is zero
  access_t core_access;
  /* verilator lint_on UNUSEDSIGNAL */

  qt_bus_crossing u_to_core (
      .src_clk_i(system_clk_i),
      .idle_o   (shell_idle),
      .start_i  (for_shell),
      .access_i (access),
      .done_o   (shell_done),
      .data_o   (shell_data),
      .dst_clk_i(core_clk_i),
      .dst_rst_i(core_rst_i),
      .start_o  (core_start),
      .access_o (core_access),
      .done_i   (shell_i.bvalid || shell_i.rvalid),
      .data_i   (shell_i.rdata)
  );

  always_ff @(posedge core_clk_i) begin
    if (shell_i.awready) awvalid_q <= 1'b0;
    if (shell_i.wready) wvalid_q <= 1'b0;
    if (shell_i.arready) arvalid_q <= 1'b0;
    if (core_start) {awvalid_q, wvalid_q, arvalid_q} <= core_access.writes ? 3'b110 : 3'b001;
    if (core_rst_i) {awvalid_q, wvalid_q, arvalid_q} <= '0;
  end

  assign shell_o = '{
          awvalid: awvalid_q,
          awaddr: core_access.address[ShellBits-1:0],
          wvalid: wvalid_q,
          wdata: core_access.data,
          bready: 1'b1,
          arvalid: arvalid_q,
          araddr: core_access.address[ShellBits-1:0],
          rready: 1'b1
      };

endmodule
