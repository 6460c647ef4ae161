// One round's key, a column at a time.
module qt_xts_round_key
  import qt_xts_pkg::*;
#(
    parameter int Round = 0
) (
    input logic      clk_i,
    input key_word_t key_i,

    input  logic        restart_i,
    input  logic        advance_i,
    output logic [1:0]  column_o,
    output logic [31:0] word_o
);

  wire [1:0] next = restart_i ? '0 : column_o + 2'(advance_i);

  wire [95:0] unused_older = key_i.words[2:0];

  always_ff @(posedge clk_i) column_o <= next;

  qt_crypto_ram #(.Width(32)) u_ram (
      .clk_i,
      .write_i        (key_i.valid && key_i.round == 4'(Round)),
      .write_address_i(key_i.column),
      .write_data_i   (key_i.words[3]),
      .read_i         (1'b1),
      .read_address_i (next),
      .read_data_o    (word_o)
  );

endmodule
