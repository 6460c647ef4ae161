// Reads the rows out in order, each as soon as the lane of the oldest cell has reported it.
module qt_ascon_outlet
  import qt_slot_pkg::*;
  import qt_ascon_pkg::*;
(
  input logic clk_i,
  input logic rst_i,

  input logic   write_i,
  input row_t   write_row_i,
  input shape_t shape_i,

  input  report_t report_i,
  output ticket_t oldest_o,

  output logic                read_o,
  output row_t                read_row_o,
  input  block_t [Blocks-1:0] data_i,

  input  logic  pause_i,
  output beat_t beat_o
);

  localparam int TagBlock = TagStage / StagesPerBlock;

  ticket_t reported_q;  // the first cell without a report; cells give their first in order
  progress_t progress;
  shape_t shape;
  logic known_q, caught_up, retire, pause_q, read_q;

  qt_crypto_ram #(.Width($bits(progress_t)), .AddressBits($bits(ticket_t))) u_progress (
    .clk_i,
    .write_i        (report_i.valid),
    .write_address_i(report_i.ticket),
    .write_data_i   (report_i.progress),
    .read_i         (1'b1),
    .read_address_i (oldest_o),
    .read_data_o    (progress)
  );

  qt_ram #(.data_t(shape_t), .Depth(Rows)) u_shapes (
    .write_clk_i(clk_i),
    .write_i,
    .write_row_i,
    .data_i     (shape_i),
    .erase_i    (1'b0),
    .clear_i    (1'b0),
    .read_clk_i (clk_i),
    .read_i     (read_o),
    .read_row_i (read_row_o),
    .data_o     (shape)
  );

  assign caught_up = read_row_o == progress.next_row;
  assign read_o = known_q && !caught_up && !pause_q;
  assign retire = known_q && caught_up && progress.finished;

  always_ff @(posedge clk_i) begin
    if (report_i.valid && report_i.first) reported_q <= reported_q + 1'b1;
    if (read_o) read_row_o <= read_row_o + 1'b1;
    if (retire) oldest_o <= oldest_o + 1'b1;
    known_q <= oldest_o != reported_q && !retire;
    pause_q <= pause_i;
    read_q  <= read_o;

    beat_o.valid <= read_q && shape.kind != Header;
    if (read_q) begin
      beat_o.kind  <= shape.kind;
      beat_o.bytes <= shape.bytes;
      beat_o.data  <= {data_i[Blocks-1:1], shape.kind == Trailer ? data_i[TagBlock] : data_i[0]};
    end
    if (rst_i) {reported_q, read_row_o, oldest_o, known_q, read_q, beat_o.valid} <= '0;
  end

endmodule
