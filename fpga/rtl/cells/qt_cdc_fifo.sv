// A FIFO between two clock domains. Both must be in reset together, as for qt_cdc_counter.
module qt_cdc_fifo #(
    parameter type         data_t = logic [7:0],
    parameter int unsigned Depth  = 16
) (
    input  logic  src_clk_i,
    input  logic  src_rst_i,
    input  logic  valid_i,
    output logic  ready_o,
    input  data_t data_i,

    input  logic  dst_clk_i,
    input  logic  dst_rst_i,
    output logic  valid_o,
    input  logic  ready_i,
    output data_t data_o
);

  if (Depth < 2 || Depth != 2 ** $clog2(Depth)) begin : gen_bad_depth
    $error("Depth must be a power of two");
  end

  localparam int unsigned RowBits = $clog2(Depth);

  logic [RowBits:0] src_writes, dst_writes, src_reads, dst_reads;
  logic write, read;

  assign ready_o = src_writes != {~src_reads[RowBits], src_reads[RowBits-1:0]};
  assign write = valid_i && ready_o;
  assign read = dst_reads != dst_writes && (!valid_o || ready_i);

  always_ff @(posedge dst_clk_i) valid_o <= !dst_rst_i && (read || (valid_o && !ready_i));

  qt_cdc_counter #(.Width(RowBits + 1)) u_writes (
      .src_clk_i,
      .src_rst_i,
      .increment_i(write),
      .src_count_o(src_writes),
      .dst_clk_i,
      .dst_count_o(dst_writes)
  );

  qt_cdc_counter #(.Width(RowBits + 1)) u_reads (
      .src_clk_i  (dst_clk_i),
      .src_rst_i  (dst_rst_i),
      .increment_i(read),
      .src_count_o(dst_reads),
      .dst_clk_i  (src_clk_i),
      .dst_count_o(src_reads)
  );

  qt_ram #(.data_t(data_t), .Depth(Depth)) u_ram (
      .write_clk_i(src_clk_i),
      .write_i    (write),
      .write_row_i(src_writes[RowBits-1:0]),
      .data_i,
      .erase_i    (1'b0),
      .clear_i    (1'b0),
      .read_clk_i (dst_clk_i),
      .read_i     (read),
      .read_row_i (dst_reads[RowBits-1:0]),
      .data_o
  );

endmodule
