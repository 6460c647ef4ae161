// What both MACs have in common, at its least helpful. It ends the simulation at a broken rule.
//
// The transmitter takes beats at the pace of the wire, and none while it is disabled or signals a
// fault. The receiver cannot be stalled, leaves a frame unfinished when its signal goes, and then
// does not lock again without a reset.
module qt_mac_model #(
    parameter type beat_t = logic,
    // Bytes on the wire in a cycle, as a fraction.
    parameter int WireBytes = 8,
    parameter int PerCycles = 1
) (
    input logic clk_i,
    input logic tx_rst_i,
    input logic rx_rst_i,

    input  logic  tx_enable_i,
    input  logic  signals_fault_i,
    input  beat_t tx_i,
    output logic  tx_ready_o,
    output beat_t sent_o,

    input  logic  signal_i,
    input  beat_t arriving_i,
    output logic  locked_o,
    output beat_t rx_o
);

  localparam int Bytes = $bits(tx_i.keep);
  localparam int FcsPreambleAndGap = 24;

  int owed_q, length_q;
  bit was_reset_q, deaf_q, stalled_q, arriving_q, receiving_q;
  bit [5:0] locking_q;
  beat_t offered_q;

  initial {sent_o, rx_o} = '0;

  // The core buffers a few beats.
  assign tx_ready_o = tx_enable_i && !signals_fault_i && !tx_rst_i && owed_q < 4 * Bytes * PerCycles;

  always @(posedge clk_i) begin : transmit
    int owed, length;
    owed = owed_q > WireBytes ? owed_q - WireBytes : 0;
    if (was_reset_q && !tx_rst_i) begin
      if (length_q != 0 && !tx_i.valid) $fatal(1, "%m: a gap within a frame");
      if (stalled_q && tx_i != offered_q) $fatal(1, "%m: a beat changed while it waited");
    end
    {stalled_q, offered_q} <= {tx_i.valid && !tx_ready_o && !tx_rst_i, tx_i};
    sent_o.valid <= 1'b0;
    if (tx_i.valid && tx_ready_o && was_reset_q) begin
      length = length_q + $countones(tx_i.keep);
      if (!tx_i.keep[0] || (tx_i.keep & (tx_i.keep + 1'b1)) != 0 || !(tx_i.last || &tx_i.keep)) begin
        $fatal(1, "%m: a hole in tkeep");
      end
      if (tx_i.last && length < 60) $fatal(1, "%m: a runt");
      owed += PerCycles * ($countones(tx_i.keep) + (tx_i.last ? FcsPreambleAndGap : 0));
      length_q <= tx_i.last ? 0 : length;
      sent_o <= tx_i;
    end
    owed_q <= owed;
    if (tx_rst_i) {was_reset_q, length_q} <= {1'b1, 32'd0};
  end

  assign locked_o = &locking_q;

  always @(posedge clk_i) begin : receive
    bit receives;
    deaf_q <= !signal_i || (deaf_q && !rx_rst_i);
    locking_q <= deaf_q || rx_rst_i ? '0 : locking_q + 6'(!locked_o);
    receives = locked_o && (arriving_q ? receiving_q : 1'b1);
    if (arriving_i.valid) arriving_q <= !arriving_i.last;
    if (arriving_i.valid || !locked_o) receiving_q <= receives;
    if (arriving_i.valid) rx_o <= arriving_i;
    rx_o.valid <= arriving_i.valid && receives;
  end

endmodule
