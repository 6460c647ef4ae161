// Stands in for a port's client with numbered frames at 10G line rate. It takes the port over, and
// gives it back, only between frames.
(* keep_hierarchy = "yes" *)
module qt_generator
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic  clk_i,
    input logic  rst_i,
    input port_t port_i,

    // From another clock domain. The size stands still while the port is chosen.
    input logic         chosen_i,
    input logic         run_i,
    input frame_bytes_t frame_bytes_i,

    input  client_beat_t client_i,
    output client_beat_t client_o
);

  localparam int unsigned Shortest = 60;
  localparam int unsigned LongestVaried = 1518;
  localparam int unsigned Stride = 613;  // visits every varied size, as it shares no factor with 1459
  localparam int unsigned FcsPreambleAndGap = 24;

  logic chosen, run, owned_q, client_mid_frame_q, sending_q;
  frame_bytes_t varied_q, bytes_q, left_q, wire_q;
  logic [10:0] index_q;
  logic [31:0] serial_q;

  qt_sync #(.Width(2)) u_sync (.clk_i, .level_i({chosen_i, run_i}), .level_o({chosen, run}));

  always_ff @(posedge clk_i) begin
    if (client_o.valid) client_o <= '0;
    if (client_i.valid) client_mid_frame_q <= !client_i.last;
    if (!client_i.valid && !client_mid_frame_q && !sending_q) owned_q <= chosen;

    if (!owned_q) begin
      if (client_i.valid) client_o <= client_i;
      {serial_q, wire_q} <= '0;
    end else begin
      // wire_q is the bytes of wire time still owed; its remainder carries over to keep the rate.
      if (wire_q >= 14'd8) wire_q <= wire_q - 14'd8;
      if (sending_q) begin : send
        logic last;
        last = left_q <= 14'd8;
        client_o <= '{
            valid: 1'b1,
            last: last,
            error: 1'b0,
            keep: last ? last_keep(left_q[2:0] - 1'b1) : '1,
            data: test_pattern(port_i, bytes_q, serial_q, index_q)
        };
        left_q <= left_q - 14'd8;
        index_q <= index_q + 1'b1;
        sending_q <= !last;
        if (last) serial_q <= serial_q + 1'b1;
      end else if (chosen && run && wire_q < 14'd8) begin : start
        frame_bytes_t bytes;
        bytes = 32'(frame_bytes_i) < Shortest ? varied_q : frame_bytes_i;
        {bytes_q, left_q} <= {2{bytes}};
        wire_q <= bytes + 14'(FcsPreambleAndGap - 8) + 14'(wire_q[2:0]);
        index_q <= '0;
        sending_q <= 1'b1;
        varied_q <= varied_q + (32'(varied_q) > LongestVaried - Stride
            ? 14'(Stride + Shortest - LongestVaried - 1) : 14'(Stride));
      end
    end
    if (rst_i) begin
      {client_o.valid, owned_q, client_mid_frame_q, sending_q} <= '0;
      varied_q <= 14'(Shortest) + {3'b0, port_i, 7'b0};
    end
  end

endmodule
