// Gives the shell only frames that have a start and an end. A frame is ended as damaged when the
// port closes under it, and the tail of one that began before the port opened is left out.
module qt_mac_receiver #(
    parameter type beat_t = qt_shell_pkg::client_beat_t
) (
    input  logic  clk_i,
    input  logic  mac_rst_i,
    input  logic  open_i,
    input  beat_t mac_i,
    output beat_t beat_o
);

  logic mid_frame_q, passing_q, passes;

  assign passes = mac_i.valid && open_i && (passing_q || !mid_frame_q);

  always_ff @(posedge clk_i) begin
    beat_o.valid <= passes || (passing_q && !open_i);
    if (mac_i.valid) mid_frame_q <= !mac_i.last;
    beat_o.data <= mac_i.valid ? mac_i.data : '0;  // no clear text stays behind
    // A MAC's keep and error count only with its last beat.
    beat_o.last  <= !open_i || mac_i.last;
    beat_o.error <= !open_i || (mac_i.last && mac_i.error);
    beat_o.keep  <= open_i && mac_i.last ? mac_i.keep : '1;
    if (passes || !open_i) passing_q <= passes && !mac_i.last;
    if (mac_rst_i) mid_frame_q <= 1'b0;
  end

endmodule
