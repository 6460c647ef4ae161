// A client port's transmit buffer: whole frames cross from the core's clock to the MAC's, and
// leave without a gap. A frame that does not fit is dropped whole, so no port stalls another.
(* keep_hierarchy = "yes" *)
module qt_egress
  import qt_shell_pkg::*;
#(
    parameter int unsigned Rows = 1024  // 64 KiB
) (
    input logic       clk_i,
    input logic       rst_i,         // with zeros at data_i, Rows cycles of it erase the buffer
    input logic       valid_i,
    input logic       first_i,       // forgets a frame that never ended
    input logic       last_i,
    input logic [5:0] last_bytes_i,  // the frame's length modulo 64
    input words_t     data_i,

    output logic                  stored_o,  // the cycle after last_i, as is the next
    output logic                  overflowed_o,
    output logic [$clog2(Rows):0] level_o,

    input  logic         client_clk_i,
    input  logic         client_rst_i,
    input  logic         client_halt_i,  // from before rst_i to its end, and through client_rst_i
    output client_beat_t client_o,
    input  logic         client_ready_i
);

  localparam int unsigned RowBits = $clog2(Rows);

  typedef struct packed {
    logic             last;
    logic [5:0]       last_byte;
    logic [7:0][63:0] data;
  } entry_t;

  logic [RowBits:0] write_q, commit_q, write_row, freed, read_row;
  logic [RowBits:0] unused_frames, frames_stored, frames_begun_q;
  logic [RowBits:0] full_q, nearly_full_q;  // the rows that would overwrite the oldest, and before
  logic may_begin_q, may_go_on_q, writes, unused_wrap;

  assign write_row = first_i ? commit_q : write_q;
  // may_begin_q does not know yet of a frame that was stored in the last cycle.
  assign writes = valid_i && (first_i && !stored_o ? may_begin_q : may_go_on_q);
  assign unused_wrap = read_row[RowBits];

  always_ff @(posedge clk_i) begin
    stored_o <= writes && last_i;
    overflowed_o <= valid_i && last_i && !writes;
    level_o <= commit_q - freed;
    full_q <= {~freed[RowBits], freed[RowBits-1:0]};
    nearly_full_q <= {~freed[RowBits], freed[RowBits-1:0]} - 1'b1;
    may_begin_q <= commit_q != full_q;
    if (valid_i) begin
      may_go_on_q <= writes && write_row != nearly_full_q;
      write_q <= write_row + 1'b1;
      if (writes && last_i) commit_q <= write_row + 1'b1;
    end
    if (rst_i) {commit_q, stored_o, overflowed_o} <= '0;
  end

  entry_t row;
  logic row_valid_q, beat_ready, ends_frame, ends_row, needs_row, continues, reads;
  logic [2:0] beat_q;

  qt_cdc_counter #(.Width(RowBits + 1)) u_frames (
      .src_clk_i  (clk_i),
      .src_rst_i  (rst_i),
      .increment_i(stored_o),
      .src_count_o(unused_frames),
      .dst_clk_i  (client_clk_i),
      .dst_count_o(frames_stored)
  );

  qt_cdc_counter #(.Width(RowBits + 1)) u_freed (
      .src_clk_i  (client_clk_i),
      .src_rst_i  (client_halt_i),
      .increment_i(reads),
      .src_count_o(read_row),
      .dst_clk_i  (clk_i),
      .dst_count_o(freed)
  );

  qt_ram #(.data_t(entry_t), .Depth(Rows), .Erases(1'b1)) u_ram (
      .write_clk_i(clk_i),
      .write_i    (writes),
      .write_row_i(write_row[RowBits-1:0]),
      .data_i     ('{last: last_i, last_byte: last_bytes_i - 1'b1, data: data_i}),
      .erase_i    (rst_i),
      .read_clk_i (client_clk_i),
      .read_i     (reads),
      .read_row_i (read_row[RowBits-1:0]),
      .clear_i    (client_halt_i),
      .data_o     (row)
  );

  assign beat_ready = !client_o.valid || client_ready_i;
  assign ends_frame = row.last && beat_q == row.last_byte[5:3];
  assign ends_row = ends_frame || &beat_q;
  assign needs_row = !row_valid_q || (beat_ready && ends_row);
  assign continues = row_valid_q && !row.last;
  assign reads = needs_row && (continues || frames_begun_q != frames_stored);

  always_ff @(posedge client_clk_i) begin
    if (needs_row) row_valid_q <= reads;
    if (reads && !continues) frames_begun_q <= frames_begun_q + 1'b1;
    if (beat_ready) client_o.valid <= row_valid_q;
    if (beat_ready && row_valid_q) begin : send
      logic [7:0] keep;
      keep = ends_frame ? last_keep(row.last_byte[2:0]) : '1;
      client_o.last  <= ends_frame;
      client_o.error <= 1'b0;
      client_o.keep  <= keep;
      // The lanes past a frame's end hold other ports' data.
      client_o.data  <= row.data[beat_q] & keep_mask(keep);
      beat_q <= ends_row ? '0 : beat_q + 1'b1;
    end
    // A halt ends the frame that is leaving with one more beat, and marks it bad.
    if (client_halt_i) begin
      {row_valid_q, frames_begun_q, beat_q} <= '0;
      client_o <= '{
          valid: client_o.valid && !(client_o.last && client_ready_i),
          last: 1'b1,
          error: 1'b1,
          keep: '1,
          data: '0
      };
    end
    if (client_rst_i) client_o.valid <= 1'b0;
  end

endmodule
