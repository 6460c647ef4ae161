// Serves the ports' frames oldest first, as a stream of rows with no idle cycle between frames.
// Only the order passes through here; the data stays in the ingress buffers.
module qt_mux
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic [Ports-1:0] arrival_valid_i,
    output logic [Ports-1:0] arrival_ready_o,
    input  arrival_t         arrival_i      [Ports],

    // Each arrival, for counting.
    output logic     seen_valid_o,
    output port_t    seen_port_o,
    output arrival_t seen_o,

    output logic row_valid_o,  // stays high within a frame
    input  logic row_ready_i,
    output row_t row_o
);

  typedef struct packed {
    port_t        port;
    frame_bytes_t bytes;  // with the record header
  } frame_t;

  qt_collector #(.data_t(arrival_t), .Inputs(Ports)) u_collector (
      .clk_i,
      .rst_i,
      .valid_i(arrival_valid_i),
      .ready_o(arrival_ready_o),
      .data_i (arrival_i),
      .valid_o(seen_valid_o),
      .index_o(seen_port_o),
      .data_o (seen_o)
  );

  // Every stored frame holds a row, so this queue cannot fill.
  localparam int unsigned Depth = 2 ** $clog2(Ports * IngressRows);

  logic frame_valid, between_frames, unused_ready;
  logic [$clog2(Depth):0] unused_level;
  frame_t frame;
  logic row_valid_q, row_ready;
  row_t row_q;

  assign between_frames = !row_valid_q || (row_ready && row_q.last);

  qt_fifo #(.data_t(frame_t), .Depth(Depth)) u_order (
      .clk_i,
      .rst_i,
      .valid_i(seen_valid_o && seen_o.fate == Stored),
      .ready_o(unused_ready),
      .data_i ('{port: seen_port_o, bytes: seen_o.bytes + 14'd4}),
      .valid_o(frame_valid),
      .ready_i(between_frames),
      .data_o (frame),
      .level_o(unused_level)
  );

  function automatic row_t row_at(port_t port, frame_bytes_t bytes_left);
    logic last;
    last = bytes_left <= 14'd64;
    return '{
        port: port,
        last: last,
        words: last ? 5'((bytes_left[6:0] + 7'd3) >> 2) : 5'(BeatWords),
        bytes_left: bytes_left
    };
  endfunction

  always_ff @(posedge clk_i) begin
    if (between_frames) begin
      row_valid_q <= frame_valid;
      if (frame_valid) row_q <= row_at(frame.port, frame.bytes);
    end else if (row_ready) begin
      row_q <= row_at(row_q.port, row_q.bytes_left - 14'd64);
    end
    if (rst_i) row_valid_q <= 1'b0;
  end

  qt_spill #(.data_t(row_t)) u_spill (
      .clk_i,
      .rst_i,
      .valid_i(row_valid_q),
      .ready_o(row_ready),
      .data_i (row_q),
      .valid_o(row_valid_o),
      .ready_i(row_ready_i),
      .data_o (row_o)
  );

endmodule
