// All of our own logic between the vendor's cores and the shell.
module qt_board
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
  import qt_board_pkg::*;
#(
    parameter logic [63:0] Stamp = '0,
    parameter int unsigned TickCycles = 125_000
) (
    input  logic       system_clk_i,
    input  logic       button_i,
    input  logic       line_absent_i,
    output logic [2:0] leds_o,
    output icap_req_t  icap_o,
    input  icap_rsp_t  icap_i,

    input  logic      pcie_clk_i,
    input  logic      pcie_rst_i,
    input  host_req_t host_i,
    output host_rsp_t host_o,

    // The 100G MAC, whose clock is the core's
    input  logic         core_clk_i,
    output logic         reset_line_o,
    output logic         reset_line_receiver_o,
    output logic         loopback_o,
    input  logic         line_mac_rst_i,
    input  mac_status_t  line_status_i,
    output mac_control_t line_control_o,
    input  line_beat_t   line_mac_rx_i,
    output line_beat_t   line_mac_tx_o,
    input  logic         line_mac_ready_i,

    // The 10G MACs
    input  logic             client_clk_i            [Ports],
    output logic             reset_clients_o,
    output logic [Ports-1:0] reset_client_receiver_o,
    input  logic [Ports-1:0] client_mac_rst_i,
    input  mac_status_t      client_status_i         [Ports],
    output mac_control_t     client_control_o        [Ports],
    input  client_beat_t     client_mac_rx_i         [Ports],
    output client_beat_t     client_mac_tx_o         [Ports],
    input  logic [Ports-1:0] client_mac_ready_i,

    // The shell
    output logic             core_rst_o,
    output logic             core_tick_o,
    output axil_req_t        axil_o,
    input  axil_rsp_t        axil_i,
    input  config_req_t      config_i,
    output config_rsp_t      config_o,
    output line_beat_t       line_rx_o,
    input  line_beat_t       line_tx_i,
    output logic             line_tx_ready_o,
    input  logic             client_carrier_i,
    output client_beat_t     client_rx_o      [Ports],
    input  client_beat_t     client_tx_i      [Ports],
    output logic [Ports-1:0] client_tx_ready_o
);

  logic system_rst, tick, running, stuck, button, line_absent;
  logic [15:0] starts;
  logic [Slots-1:0] sides;
  logic [Ports-1:0] clients_clocked, clients_locked, clients_up;
  port_state_t line;
  qt_card_regs_pkg::qt_card_regs__in_t card_in;
  qt_card_regs_pkg::qt_card_regs__out_t card_out;

  qt_sync #(.Width(2)) u_pins (
      .clk_i  (system_clk_i),
      .level_i({button_i, line_absent_i}),
      .level_o({button, line_absent})
  );

  qt_supervisor #(.TickCycles(TickCycles)) u_supervisor (
      .clk_i            (system_clk_i),
      .rst_o            (system_rst),
      .tick_o           (tick),
      .line_clocked_i   (line.clocked),
      .clients_clocked_i(&clients_clocked),
      .restart_i        (button || stuck),
      .running_o        (running),
      .starts_o         (starts),
      .*
  );

  qt_host u_host (
      .system_rst_i(system_rst),
      .running_i   (running),
      .stuck_o     (stuck),
      .card_i      (card_in),
      .card_o      (card_out),
      .core_rst_i  (core_rst_o),
      .shell_o     (axil_o),
      .shell_i     (axil_i),
      .*
  );

  qt_icap u_icap (
      .core_rst_i(core_rst_o),
      .clk_i     (system_clk_i),
      .rst_i     (system_rst),
      .running_i (running),
      .sides_o   (sides),
      .*
  );

  qt_port #(.beat_t(line_beat_t)) u_line (
      .system_clk_i,
      .tick_i          (tick),
      .running_i       (running),
      .state_o         (line),
      .reset_receiver_o(reset_line_receiver_o),
      .clk_i           (core_clk_i),
      .mac_rst_i       (line_mac_rst_i),
      .status_i        (line_status_i),
      .control_o       (line_control_o),
      .mac_rx_i        (line_mac_rx_i),
      .mac_tx_o        (line_mac_tx_o),
      .mac_tx_ready_i  (line_mac_ready_i),
      .carrier_i       (1'b1),
      .rx_o            (line_rx_o),
      .tx_i            (line_tx_i),
      .tx_ready_o      (line_tx_ready_o)
  );

  for (genvar port = 0; port < Ports; port++) begin : gen_client
    qt_port #(.beat_t(client_beat_t)) u_port (
        .system_clk_i,
        .tick_i          (tick),
        .running_i       (running),
        .state_o         ({clients_clocked[port], clients_locked[port], clients_up[port]}),
        .reset_receiver_o(reset_client_receiver_o[port]),
        .clk_i           (client_clk_i[port]),
        .mac_rst_i       (client_mac_rst_i[port]),
        .status_i        (client_status_i[port]),
        .control_o       (client_control_o[port]),
        .mac_rx_i        (client_mac_rx_i[port]),
        .mac_tx_o        (client_mac_tx_o[port]),
        .mac_tx_ready_i  (client_mac_ready_i[port]),
        .carrier_i       (client_carrier_i),
        .rx_o            (client_rx_o[port]),
        .tx_i            (client_tx_i[port]),
        .tx_ready_o      (client_tx_ready_o[port])
    );
  end

  assign loopback_o = card_out.loopback.on.value;
  assign leds_o = {|clients_up, line.up, running};

  always_comb begin
    card_in.layout.value.next = qt_layout_pkg::Layout;
    {card_in.stamp[0].value.next, card_in.stamp[1].value.next} = Stamp;
    card_in.life.running.next = running;
    card_in.life.starts.next = starts;
    {card_in.line.clocked.next, card_in.line.locked.next, card_in.line.up.next} = line;
    card_in.line.fitted.next = !line_absent;
    card_in.clients.clocked.next = clients_clocked;
    card_in.clients.locked.next = clients_locked;
    card_in.clients.up.next = clients_up;
    card_in.landed.sides.next = sides;
  end

endmodule
