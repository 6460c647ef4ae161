// The built-in generators and checkers of all ports, and the timing of their bursts.
module qt_traffic
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic       clk_i,
    input logic       rst_i,
    input logic       tick_i,
    input generator_t settings_i,
    input logic       has_key_i,

    input  logic         rx_clk_i[Ports],
    input  logic         rx_rst_i[Ports],
    input  client_beat_t rx_i    [Ports],
    output client_beat_t rx_o    [Ports],

    input logic             tx_clk_i  [Ports],
    input logic             tx_rst_i  [Ports],
    input logic             tx_halt_i [Ports],
    input client_beat_t     tx_i      [Ports],
    input logic [Ports-1:0] tx_ready_i,

    output logic     running_o,
    output logic     found_o,
    output finding_t finding_o
);

  logic [15:0] cycles_q, ticks_q;

  always_ff @(posedge clk_i) begin
    running_o <= has_key_i && |settings_i.ports && (cycles_q != '0 || settings_i.pause_ticks == '0);
    if (cycles_q != '0) begin
      cycles_q <= cycles_q - 1'b1;
    end else if (ticks_q >= settings_i.pause_ticks) begin
      {cycles_q, ticks_q} <= {settings_i.burst_cycles, 16'b0};
    end else if (tick_i) begin
      ticks_q <= ticks_q + 1'b1;
    end
    if (rst_i) {cycles_q, ticks_q} <= '0;
  end

  logic [Ports-1:0] valid, ready;
  finding_t findings[Ports];
  port_t unused_port;

  for (genvar port = 0; port < Ports; port++) begin : gen_port
    logic found, unused_ready;
    finding_t finding;

    qt_generator u_generator (
        .clk_i        (rx_clk_i[port]),
        .rst_i        (rx_rst_i[port]),
        .port_i       (port_t'(port)),
        .chosen_i     (settings_i.ports[port]),
        .run_i        (running_o),
        .frame_bytes_i(settings_i.frame_bytes),
        .client_i     (rx_i[port]),
        .client_o     (rx_o[port])
    );

    qt_checker u_checker (
        .clk_i         (tx_clk_i[port]),
        .rst_i         (tx_halt_i[port]),
        .port_i        (port_t'(port)),
        .chosen_i      (settings_i.ports[port]),
        .client_i      (tx_i[port]),
        .client_ready_i(tx_ready_i[port]),
        .valid_o       (found),
        .finding_o     (finding)
    );

    // The collector takes twice as many findings as ten MACs can cause, so this does not fill.
    qt_cdc_fifo #(.data_t(finding_t), .Depth(16)) u_findings (
        .src_clk_i(tx_clk_i[port]),
        .src_rst_i(tx_rst_i[port]),
        .valid_i  (found),
        .ready_o  (unused_ready),
        .data_i   (finding),
        .dst_clk_i(clk_i),
        .dst_rst_i(rst_i),
        .valid_o  (valid[port]),
        .ready_i  (ready[port]),
        .data_o   (findings[port])
    );
  end

  qt_collector #(.data_t(finding_t), .Inputs(Ports)) u_collector (
      .clk_i,
      .rst_i,
      .valid_i(valid),
      .ready_o(ready),
      .data_i (findings),
      .valid_o(found_o),
      .index_o(unused_port),
      .data_o (finding_o)
  );

endmodule
