// Gives each beat the next row of the buffers, and asks for a lane for each cell.
module qt_ascon_intake
  import qt_slot_pkg::*;
  import qt_ascon_pkg::*;
(
  input logic clk_i,
  input logic rst_i,

  input  logic       valid_i,
  input  kind_e      kind_i,
  input  logic [1:0] number_i,
  input  block_t     nonce_i,
  output logic       ready_o,

  output logic write_o,
  output row_t write_row_o,

  output start_t start_o,
  input  logic   started_i,

  // The oldest that have not left.
  input row_t    read_row_i,
  input ticket_t oldest_i
);

  // What may still enter between a count reaching its limit and ready_o falling.
  localparam int Margin = 4;

  logic header, open_d, open_q, waiting_d, row_free_q, ticket_free_q;
  ticket_t ticket_q;

  assign write_o = valid_i && ready_o;
  assign header = write_o && kind_i == Header;
  assign open_d = write_o ? kind_i != Trailer : open_q;
  assign waiting_d = header || start_o.valid && !started_i;

  always_ff @(posedge clk_i) begin
    if (write_o) write_row_o <= write_row_o + 1'b1;
    if (header) begin
      start_o.number <= number_i;
      start_o.ticket <= ticket_q;
      start_o.row    <= write_row_o;
      start_o.nonce  <= nonce_i;
      ticket_q       <= ticket_q + 1'b1;
    end
    start_o.valid <= waiting_d;
    open_q        <= open_d;
    row_free_q    <= write_row_o - read_row_i < row_t'(Rows - Margin);
    ticket_free_q <= ticket_q - oldest_i < ticket_t'(Tickets - Margin);
    ready_o       <= row_free_q && (open_d || ticket_free_q && !waiting_d);
    if (rst_i) {write_row_o, ticket_q, start_o.valid, open_q, ready_o} <= '0;
  end

endmodule
