// The whole shell, with a partition in each slot. A MAC's beat is {error, keep, data}.
module qt_shell_bench
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter logic [31:0] LastPn = 200  // low enough to reach
) (
    input logic clk,
    input logic rst,
    input logic tick,
    input logic rx_clk[Ports],
    input logic tx_clk[Ports],

    input  logic              axil_awvalid, axil_wvalid, axil_bready, axil_arvalid, axil_rready,
    input  register_address_t axil_awaddr, axil_araddr,
    input  logic [31:0]       axil_wdata,
    output logic              axil_awready, axil_wready, axil_bvalid, axil_arready, axil_rvalid,
    output logic [1:0]        axil_bresp, axil_rresp,
    output logic [31:0]       axil_rdata,

    output logic        config_start, config_valid, config_finish, config_slot,
    output logic [31:0] config_data,
    input  logic        config_done, config_error,

    output logic carrier,

    input  logic listen,  // starts the wait for `quiet` anew
    output logic quiet    // nothing has moved for longer than any wait inside the shell
);

  localparam int unsigned QuietCycles = 200;

  qt_stream #(.Width(1 + 64 + 512)) line_in (), line_out ();

  client_beat_t rx[Ports], tx[Ports];
  logic [Ports-1:0] tx_ready, moving;

  for (genvar port = 0; port < Ports; port++) begin : gen_port
    qt_stream #(.Width(1 + 8 + 64)) client_in (), client_out ();

    assign rx[port] = {client_in.tvalid, client_in.tlast, client_in.tdata};
    assign client_in.tready = 1'b1;
    assign {client_out.tvalid, client_out.tlast, client_out.tdata} = tx[port];
    assign tx_ready[port] = client_out.tready;
    assign moving[port] = rx[port].valid || (tx[port].valid && tx_ready[port]);

    qt_mac_rules u_rules (
        .clk_i  (tx_clk[port]),
        .rst_i  (rst),
        .valid_i(tx[port].valid),
        .last_i (tx[port].last),
        .ready_i(tx_ready[port])
    );
  end

  slot_req_t requests[Slots];
  slot_rsp_t responses[Slots];
  logic [Slots-1:0] working;
  logic generating;
  /* verilator lint_off UNUSEDSIGNAL */  // a blocked port may hold frames on a quiet shell
  levels_t levels;
  /* verilator lint_on UNUSEDSIGNAL */

  for (genvar slot = 0; slot < Slots; slot++) begin : gen_slot
    qt_partition partition (.clk_i(clk), .req_i(requests[slot]), .rsp_o(responses[slot]));
  end

  qt_shell #(.LastPn(LastPn)) u_shell (
      .clk_i(clk),
      .rst_i(rst),
      .tick_i(tick),
      .axil_i('{
          awvalid: axil_awvalid,
          awaddr: axil_awaddr,
          wvalid: axil_wvalid,
          wdata: axil_wdata,
          bready: axil_bready,
          arvalid: axil_arvalid,
          araddr: axil_araddr,
          rready: axil_rready
      }),
      .axil_o({
        axil_awready, axil_wready, axil_bvalid, axil_bresp,
        axil_arready, axil_rvalid, axil_rdata, axil_rresp
      }),
      .client_rx_clk_i(rx_clk),
      .client_rx_i(rx),
      .client_tx_clk_i(tx_clk),
      .client_tx_o(tx),
      .client_tx_ready_i(tx_ready),
      .client_carrier_o(carrier),
      .line_rx_i({line_in.tvalid, line_in.tlast, line_in.tdata}),
      .line_tx_o({line_out.tvalid, line_out.tlast, line_out.tdata}),
      .line_tx_ready_i(line_out.tready),
      .slot_o(requests),
      .slot_i(responses),
      .slot_needs_clock_o(working),
      .config_o({config_start, config_valid, config_finish, config_slot, config_data}),
      .config_i({config_done, config_error}),
      .generating_o(generating),
      .levels_o(levels)
  );

  qt_bench_state state ();

  assign line_in.tready = 1'b1;

  qt_mac_rules u_rules (
      .clk_i  (clk),
      .rst_i  (rst),
      .valid_i(line_out.tvalid),
      .last_i (line_out.tlast),
      .ready_i(line_out.tready)
  );

  int unsigned still_q;

  always_ff @(posedge clk) begin
    still_q <= still_q + 1;
    if (listen || |moving || |working || generating || |{levels.received, levels.verified}
        || line_in.tvalid || (line_out.tvalid && line_out.tready)) begin
      still_q <= 0;
    end
    quiet <= still_q > QuietCycles && !listen;
  end

endmodule
