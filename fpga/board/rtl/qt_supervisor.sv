// Power-on reset, the millisecond tick, and the shell's reset, all from the one clock that never
// stops. The shell's crossings must be reset with all of its clocks running, so it stays in reset
// until they do, and returns there if one stops. PCIe and the links have no say.
module qt_supervisor #(
    parameter int unsigned TickCycles = 125_000
) (
    input  logic clk_i,
    output logic rst_o,
    output logic tick_o,

    input  logic        line_clocked_i,
    input  logic        clients_clocked_i,
    input  logic        restart_i,
    output logic        reset_line_o,
    output logic        reset_clients_o,
    output logic        running_o,  // rises well after the shell's reset has ended everywhere
    output logic [15:0] starts_o,

    input  logic core_clk_i,
    output logic core_rst_o,
    output logic core_tick_o
);

  // Programming the FPGA is the only reset that these get.
  /* verilator lint_off PROCASSINIT */
  logic [$clog2(TickCycles)-1:0] cycles_q = '0;
  logic [4:0] first_ticks_q = '0;
  logic powered_q = 1'b0;
  /* verilator lint_on PROCASSINIT */
  logic ticked_q, shell_rst_q, retry_line, retry_clients;
  logic [8:0] settled_q;

  assign rst_o = !powered_q;

  always_ff @(posedge clk_i) begin
    tick_o <= 32'(cycles_q) == TickCycles - 1;
    cycles_q <= 32'(cycles_q) == TickCycles - 1 ? '0 : cycles_q + 1'b1;
    if (tick_o) {ticked_q, first_ticks_q} <= {!ticked_q, first_ticks_q + 1'b1};
    if (first_ticks_q[4]) powered_q <= 1'b1;

    if (!(&settled_q)) settled_q <= settled_q + 1'b1;
    if (rst_o || restart_i || !line_clocked_i || !clients_clocked_i) settled_q <= '0;
    shell_rst_q <= !settled_q[8];
    running_o <= &settled_q;
    if (&settled_q && !running_o) starts_o <= starts_o + 1'b1;
    if (rst_o) starts_o <= '0;

    reset_line_o <= rst_o || retry_line;
    reset_clients_o <= rst_o || retry_clients;
  end

  // A transceiver whose reference came late, or went away, does not start by itself.
  qt_retry u_line (.clk_i, .tick_i(tick_o), .down_i(powered_q && !line_clocked_i), .reset_o(retry_line));
  qt_retry u_clients (
      .clk_i,
      .tick_i (tick_o),
      .down_i (powered_q && !clients_clocked_i),
      .reset_o(retry_clients)
  );

  logic shell_rst, ticked, seen_tick_q;
  (* max_fanout = 256 *) logic core_rst_q;

  qt_sync #(.Width(2)) u_to_core (
      .clk_i  (core_clk_i),
      .level_i({shell_rst_q, ticked_q}),
      .level_o({shell_rst, ticked})
  );

  always_ff @(posedge core_clk_i) begin
    core_rst_q  <= shell_rst;
    seen_tick_q <= ticked;
    core_tick_o <= ticked != seen_tick_q;
  end

  assign core_rst_o = core_rst_q;

endmodule
