// LUT RAM with one write port and one registered read port, which holds its word until the next
// read. A read of the address being written gives the old word.
module qt_crypto_ram #(
  parameter int unsigned Width = 128,
  parameter int unsigned AddressBits = 2
) (
  input  logic                   clk_i,
  input  logic                   write_i,
  input  logic [AddressBits-1:0] write_address_i,
  input  logic [Width-1:0]       write_data_i,
  input  logic                   read_i,
  input  logic [AddressBits-1:0] read_address_i,
  output logic [Width-1:0]       read_data_o
);

  (* ram_style = "distributed" *) logic [Width-1:0] words_q[2**AddressBits];

  always_ff @(posedge clk_i) begin
    if (read_i) read_data_o <= words_q[read_address_i];
    if (write_i) words_q[write_address_i] <= write_data_i;
  end

endmodule
