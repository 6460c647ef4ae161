// All that stands between one MAC, 10G or 100G, and the shell.
//
// Both directions run on the MAC's transmit clock, which comes from a local oscillator. So a pulled
// cable or an empty cage stops no clock of the shell, and resets nothing but that MAC's receiver.
module qt_port
  import qt_board_pkg::*;
#(
    parameter type beat_t = qt_shell_pkg::client_beat_t
) (
    input  logic        system_clk_i,
    input  logic        tick_i,
    input  logic        running_i,
    output port_state_t state_o,
    output logic        reset_receiver_o,

    input  logic         clk_i,
    input  logic         mac_rst_i,
    input  mac_status_t  status_i,
    output mac_control_t control_o,
    input  beat_t        mac_rx_i,
    output beat_t        mac_tx_o,
    input  logic         mac_tx_ready_i,

    input  logic  carrier_i,  // from any clock: low makes the far end see no link
    output beat_t rx_o,
    input  beat_t tx_i,
    output logic  tx_ready_o
);

  // Fault signalling, as in IEEE 802.3 clauses 46 and 81. It is also the 100G MAC's bring-up.
  mac_status_t status;
  logic running, carrier, locked_q, up_q, listens, offers;
  logic [3:0] heartbeat_q;

  qt_sync #(.Width($bits(status) + 2)) u_to_mac (
      .clk_i,
      .level_i({status_i, running_i, carrier_i}),
      .level_o({status, running, carrier})
  );

  assign listens = status.locked && !status.rx_reset;
  assign offers = listens && !status.local_fault && running && carrier && !mac_rst_i;

  always_ff @(posedge clk_i) begin
    locked_q <= listens;
    up_q <= offers && !status.remote_fault;
    control_o <= '{
        tx_enable: offers,
        send_remote_fault: !offers,
        send_idle: offers && status.remote_fault
    };
    heartbeat_q <= mac_rst_i ? '0 : heartbeat_q + 1'b1;
  end

  qt_mac_receiver #(.beat_t(beat_t)) u_receiver (
      .clk_i,
      .mac_rst_i(status.rx_reset),
      .open_i   (control_o.tx_enable),
      .mac_i    (mac_rx_i),
      .beat_o   (rx_o)
  );

  qt_mac_sender #(.beat_t(beat_t)) u_sender (
      .clk_i,
      .source_rst_i(!running),
      .mac_rst_i,
      .open_i      (up_q),
      .beat_i      (tx_i),
      .ready_o     (tx_ready_o),
      .mac_o       (mac_tx_o),
      .mac_ready_i (mac_tx_ready_i)
  );

  // A clock that has stopped cannot say so, so the system clock listens for its heartbeat.
  logic heartbeat, heard_q, locked, up;
  logic [5:0] trust_q;

  qt_sync #(.Width(3)) u_to_system (
      .clk_i  (system_clk_i),
      .level_i({heartbeat_q[3], locked_q, up_q}),
      .level_o({heartbeat, locked, up})
  );

  always_ff @(posedge system_clk_i) begin
    heard_q <= heartbeat;
    if (heartbeat != heard_q) trust_q <= '1;
    else if (trust_q[5]) trust_q <= trust_q - 1'b1;
    state_o <= trust_q[5] ? '{clocked: 1'b1, locked: locked, up: up} : '0;
  end

  // A receiver that has adapted to no signal may never lock to one without a reset.
  qt_retry u_retry (
      .clk_i  (system_clk_i),
      .tick_i,
      .down_i (state_o.clocked && !state_o.locked),
      .reset_o(reset_receiver_o)
  );

endmodule
