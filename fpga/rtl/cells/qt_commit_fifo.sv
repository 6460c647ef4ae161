// A FIFO whose reader sees entries only once they are committed. Committed entries leave without a
// gap. An entry is out two cycles after its commit, or three from block RAM.
module qt_commit_fifo #(
    parameter type         data_t = logic [7:0],
    parameter int unsigned Depth  = 16,
    parameter bit          Erases = 1'b0  // a reset of Depth cycles writes data_i over every entry
) (
    input logic clk_i,
    input logic rst_i,

    input  logic  valid_i,
    output logic  ready_o,
    input  data_t data_i,
    input  logic  commit_i,   // covers this cycle's entry too
    input  logic  discard_i,  // drops all that is not committed, this cycle's entry too

    output logic  valid_o,
    input  logic  ready_i,
    output data_t data_o,

    output logic [$clog2(Depth):0] level_o  // entries in the RAM, a cycle ago
);

  if (Depth < 2 || Depth != 2 ** $clog2(Depth)) begin : gen_bad_depth
    $error("Depth must be a power of two");
  end

  localparam int unsigned RowBits = $clog2(Depth);
  localparam int unsigned DeepestLutRam = 64;

  logic [RowBits:0] write_q, write_d, commit_q, read_q;
  logic write, read, fetched_q, fetched_ready;
  data_t fetched;

  assign ready_o = write_q != {~read_q[RowBits], read_q[RowBits-1:0]};
  assign write = valid_i && ready_o;
  assign write_d = write ? write_q + 1'b1 : write_q;
  assign read = read_q != commit_q && (!fetched_q || fetched_ready);

  always_ff @(posedge clk_i) begin
    write_q <= discard_i ? commit_q : write_d;
    if (commit_i && !discard_i) commit_q <= write_d;
    if (read) read_q <= read_q + 1'b1;
    fetched_q <= read || (fetched_q && !fetched_ready);
    level_o <= write_q - read_q;
    if (rst_i) {write_q, commit_q, read_q, fetched_q} <= '0;
  end

  qt_ram #(.data_t(data_t), .Depth(Depth), .Erases(Erases)) u_ram (
      .write_clk_i(clk_i),
      .write_i    (write),
      .write_row_i(write_q[RowBits-1:0]),
      .data_i,
      .erase_i    (rst_i),
      .read_clk_i (clk_i),
      .read_i     (read),
      .read_row_i (read_q[RowBits-1:0]),
      .clear_i    (rst_i),
      .data_o     (fetched)
  );

  if (Depth > DeepestLutRam) begin : gen_output_register
    // Block RAM needs its output register at this clock rate.
    qt_stage #(.data_t(data_t)) u_stage (
        .clk_i,
        .rst_i,
        .valid_i(fetched_q),
        .ready_o(fetched_ready),
        .data_i (fetched),
        .valid_o,
        .ready_i,
        .data_o
    );
  end else begin : gen_direct
    assign valid_o = fetched_q;
    assign fetched_ready = ready_i;
    assign data_o = fetched;
  end

endmodule
