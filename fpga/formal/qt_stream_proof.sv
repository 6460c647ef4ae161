// The buffers of one clock, under any stalls. Each entry carries its number, and whether its batch
// will be discarded. Entries must leave in order, each once, only when committed, and without delay.
module qt_stream_proof #(
    parameter string       Buffer = "commit_fifo",
    parameter int unsigned Depth  = 4
) (
    input logic clk_i,
    input logic reset_i,
    input logic valid_i,
    input logic ends_batch_i,
    input logic dooms_next_i,
    input logic ready_i
);

  localparam int unsigned LatencyCycles = 3;

  typedef logic [$clog2(Depth)+1:0] serial_t;

  typedef struct packed {
    logic    doomed;
    serial_t serial;
  } entry_t;

  logic rst_i, ready_o, valid_o, doomed_q;
  serial_t written_q, committed_q, read_q;
  entry_t data_i, data_o;
  logic [2:0] waited_q;

  wire batches = Buffer == "commit_fifo";
  wire commit_i = !batches || (ends_batch_i && !doomed_q);
  wire discard_i = batches && ends_batch_i && doomed_q;
  wire serial_t written = written_q + serial_t'(valid_i && ready_o);

  assign data_i = '{doomed: batches && doomed_q, serial: written_q};

  qt_proof_reset u_reset (.clk_i, .reset_i, .rst_o(rst_i));

  if (Buffer == "commit_fifo") begin : gen_commit_fifo
    qt_commit_fifo #(.data_t(entry_t), .Depth(Depth), .Erases(1'b1)) u_buffer (.level_o(), .*);
  end else if (Buffer == "fifo") begin : gen_fifo
    qt_fifo #(.data_t(entry_t), .Depth(Depth)) u_buffer (.level_o(), .*);
  end else if (Buffer == "spill") begin : gen_spill
    qt_spill #(.data_t(entry_t)) u_buffer (.*);
  end else begin : gen_stage
    qt_stage #(.data_t(entry_t)) u_buffer (.*);
  end

  always_ff @(posedge clk_i) begin
    if (ends_batch_i) doomed_q <= dooms_next_i;
    written_q <= discard_i ? committed_q : written;
    if (commit_i) committed_q <= written;
    if (valid_o && ready_i) read_q <= read_q + 1'b1;
    waited_q <= read_q != committed_q && !valid_o ? waited_q + 1'b1 : '0;
    if (rst_i) {written_q, committed_q, read_q, waited_q} <= '0;
  end

  always_comb begin
    if (!rst_i && valid_o) assert (data_o == {1'b0, read_q} && read_q != committed_q);
    if (!rst_i) assert (32'(waited_q) <= LatencyCycles);
  end

endmodule
