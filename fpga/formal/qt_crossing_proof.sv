// The FIFO between two clocks, whose edges come in any order. Entries leave in order, each once, and
// within a few of the reader's cycles. Metastability is outside the model.
module qt_crossing_proof (
    input logic src_clk_i,
    input logic dst_clk_i,
    input logic offers_i,
    input logic takes_i
);

  localparam int unsigned Depth = 2;
  localparam int unsigned LatencyCycles = 5;

  typedef logic [$clog2(Depth)+1:0] serial_t;

  logic src_rst_i, dst_rst_i, valid_i, ready_o, valid_o, ready_i;
  serial_t data_i, data_o, read_q;
  logic [2:0] waited_q;
  logic [1:0] src_cleared_q = '0, dst_cleared_q = '0;

  // Each side stays in reset until the other's counter is zero, and four cycles more.
  always_ff @(posedge src_clk_i) src_cleared_q <= {src_cleared_q[0], 1'b1};
  always_ff @(posedge dst_clk_i) dst_cleared_q <= {dst_cleared_q[0], 1'b1};

  qt_proof_reset u_src_reset (.clk_i(src_clk_i), .reset_i(!dst_cleared_q[1]), .rst_o(src_rst_i));
  qt_proof_reset u_dst_reset (.clk_i(dst_clk_i), .reset_i(!src_cleared_q[1]), .rst_o(dst_rst_i));

  qt_cdc_fifo #(.data_t(serial_t), .Depth(Depth)) u_fifo (.*);

  always_ff @(posedge src_clk_i) begin
    valid_i <= offers_i;
    data_i  <= src_rst_i ? '0 : data_i + serial_t'(valid_i && ready_o);
  end

  always_ff @(posedge dst_clk_i) begin
    ready_i  <= takes_i;
    read_q   <= dst_rst_i ? '0 : read_q + serial_t'(valid_o && ready_i);
    waited_q <= !dst_rst_i && read_q != data_i && !valid_o ? waited_q + 1'b1 : '0;
  end

  always_comb begin
    if (!dst_rst_i && valid_o) assert (data_o == read_q && read_q != data_i);
    if (!dst_rst_i) assert (32'(waited_q) <= LatencyCycles);
  end

endmodule
