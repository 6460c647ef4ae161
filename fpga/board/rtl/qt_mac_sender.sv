// Gives a MAC only what it can send: whole frames of at least 60 bytes, without a gap.
//
// A MAC without a link may stop taking beats, and a key is not erased until its cells have left.
// So while the port is closed, frames are taken and thrown away. One that was under way, or whose
// source falls silent, is ended with the error flag, which makes the MAC spoil it.
module qt_mac_sender #(
    parameter type beat_t = qt_shell_pkg::client_beat_t
) (
    input logic clk_i,
    input logic source_rst_i,
    input logic mac_rst_i,
    input logic open_i,  // low during mac_rst_i

    input  beat_t beat_i,
    output logic  ready_o,

    output beat_t mac_o,
    input  logic  mac_ready_i
);

  localparam int unsigned Bytes = $bits(beat_t) / 9;  // each has a bit of keep
  localparam int unsigned ShortestFrame = 60;
  localparam int unsigned EarliestEnd = (ShortestFrame - 1) / Bytes;
  localparam logic [Bytes-1:0] EarliestKeep = ~({Bytes{1'b1}} << (ShortestFrame % Bytes));

  logic valid, ready;
  /* verilator lint_off UNUSEDSIGNAL */  // `valid` stands for its field
  beat_t beat;
  /* verilator lint_on UNUSEDSIGNAL */

  qt_spill #(.data_t(beat_t)) u_spill (
      .clk_i,
      .rst_i  (source_rst_i || !(valid || beat_i.valid)),  // no clear text stays behind
      .valid_i(beat_i.valid),
      .ready_o,
      .data_i (beat_i),
      .valid_o(valid),
      .ready_i(ready),
      .data_o (beat)
  );

  logic mid_frame_q, passing_q;  // of the source's frame
  logic filling_q, spoilt_q;  // of the MAC's
  logic [$clog2(EarliestEnd+2)-1:0] index_q;  // stops just past EarliestEnd
  logic advance, passes, cut, fills;

  assign advance = !mac_o.valid || mac_ready_i;
  assign passes = open_i && (mid_frame_q ? passing_q : !filling_q);
  assign ready = passes ? advance : mid_frame_q || !open_i;
  assign cut = passing_q && !(valid && passes);
  assign fills = filling_q || cut;

  always_ff @(posedge clk_i) begin
    if (valid && ready) {mid_frame_q, passing_q} <= {!beat.last, !beat.last && passes};
    if (cut) {passing_q, filling_q, spoilt_q} <= 3'b011;

    if (advance) mac_o.valid <= fills || (valid && passes);
    if (advance || mac_rst_i) mac_o.data <= '0;
    if (advance && (fills || (valid && passes))) begin : send
      logic ends, last, long_enough, spoilt;
      logic [8*Bytes-1:0] data;
      ends = fills || beat.last;
      spoilt = fills ? spoilt_q || cut : beat.last && beat.error;
      long_enough = 32'(index_q) > EarliestEnd;
      last = ends && (long_enough || 32'(index_q) == EarliestEnd);
      data = beat.data;
      for (int lane = 0; lane < Bytes; lane++) if (fills || !beat.keep[lane]) data[8*lane+:8] = '0;

      mac_o.data <= data;
      mac_o.last <= last;
      mac_o.error <= last && spoilt;
      if (!last) mac_o.keep <= '1;
      else mac_o.keep <= (fills ? '0 : beat.keep) | (fills || !long_enough ? EarliestKeep : '0);

      {filling_q, spoilt_q} <= {ends && !last, spoilt};
      if (last) index_q <= '0;
      else if (!long_enough) index_q <= index_q + 1'b1;
    end

    if (source_rst_i) mid_frame_q <= 1'b0;
    if (mac_rst_i) {mac_o.valid, passing_q, filling_q, index_q} <= '0;
  end

endmodule
