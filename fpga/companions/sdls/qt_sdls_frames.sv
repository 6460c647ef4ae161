// SDLS on whole frames. Nothing of a frame leaves before its verdict is known, and a refused one
// leaves as an empty packet. The next frame enters meanwhile.
module qt_sdls_frames
  import qt_companion_pkg::*;
  import qt_sdls_pkg::*;
  import qt_sdls_frame_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,

    input  stream_t in_i,
    output logic    in_ready_o,
    output stream_t out_o,
    input  logic    out_ready_i,

    input  logic        access_i,
    input  logic        access_writes_i,
    input  row_t        access_row_i,
    input  logic [31:0] access_data_i,
    output logic        access_done_o,
    output logic [31:0] access_data_o,

    output key_request_t key_o,
    input  key_answer_t  key_i,

    output cipher_req_t cipher_o,
    input  logic        cipher_ready_i,
    input  word_t       cipher_i,
    input  logic        cipher_tag_i
);

  frame_t frame;
  match_t match;
  departure_t departure;
  logic table_ready, table_write, half, full, outlet_idle, held, matched;
  row_t search_row, secure_row;
  address_t outlet_at, secure_at, read_at, write_at;
  logic [3:0] arriving, write;
  logic [31:0] word, written, table_word, table_written;

  assign held = full && outlet_idle;
  assign access_data_o = table_word;
  assign read_at = !held || departure.valid ? outlet_at
                 : matched ? secure_at : address_t'(match.head);

  qt_sdls_table #(Triplicated) u_table (
      .done_o (access_done_o),
      .ready_o(table_ready),
      .busy_i (held),
      .write_i(table_write),
      .row_i  (matched ? secure_row : search_row),
      .data_i (table_written),
      .data_o (table_word),
      .*
  );

  qt_sdls_buffer u_buffer (
      .clk_i,
      .write_i     (full ? write : arriving),
      .write_half_i(half),
      .write_at_i  (full ? write_at : address_t'(frame.bytes)),
      .data_i      (full ? written : in_i.data),
      .read_half_i (half ^ !outlet_idle),
      .read_at_i   (read_at),
      .data_o      (word)
  );

  qt_sdls_intake #(Triplicated) u_intake (
      .enable_i (table_ready),
      .ready_o  (in_ready_o),
      .write_o  (arriving),
      .half_o   (half),
      .full_o   (full),
      .frame_o  (frame),
      .release_i(departure.valid),
      .*
  );

  qt_sdls_outlet #(Triplicated) u_outlet (
      .idle_o     (outlet_idle),
      .departure_i(departure),
      .read_at_o  (outlet_at),
      .word_i     (word),
      .ready_i    (out_ready_i),
      .*
  );

  qt_sdls_search #(Triplicated) u_search (
      .clk_i,
      .held_i (held),
      .frame_i(frame),
      .row_o  (search_row),
      .table_i(table_word),
      .spi_i  ({word[7:0], word[15:8]}),
      .done_o (matched),
      .match_o(match)
  );

  qt_sdls_secure #(Triplicated) u_secure (
      .frame_i      (frame),
      .matched_i    (matched && held),
      .match_i      (match),
      .departure_o  (departure),
      .read_at_o    (secure_at),
      .word_i       (word),
      .write_o      (write),
      .write_at_o   (write_at),
      .word_o       (written),
      .row_o        (secure_row),
      .table_i      (table_word),
      .table_write_o(table_write),
      .table_o      (table_written),
      .*
  );

endmodule
