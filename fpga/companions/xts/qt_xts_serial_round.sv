// One AES round at a column a cycle. It takes a block every four cycles at most.
module qt_xts_serial_round
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
  import qt_xts_pkg::*;
#(
    parameter bit Inverse = 0,
    parameter int Round   = Rounds
) (
    input logic      clk_i,
    input logic      flush_i,
    input key_word_t key_i,

    input logic   start_i,
    input block_t block_i,

    output logic    valid_o,
    output logic    last_o,
    output column_t word_o
);

  block_t block_q;
  logic [1:0] column;
  column_t key, rows;

  assign last_o = column == '1;

  always_ff @(posedge clk_i) begin
    if (start_i) block_q <= block_i;
    valid_o <= !flush_i && (start_i || (valid_o && !last_o));
  end

  always_comb begin
    if (valid_o) rows = shifted_column(block_q, column, Inverse);
    else rows = 'x;
  end

  qt_xts_round_key #(Round) u_key (
      .clk_i,
      .key_i,
      .restart_i(flush_i),
      .advance_i(valid_o),
      .column_o (column),
      .word_o   (key)
  );

  qt_aes_column_round #(.Inverse(Inverse), .Last(Round == Rounds)) u_round (
      .valid_i(valid_o),
      .key_i  (key),
      .rows_i (rows),
      .rows_o (word_o)
  );

endmodule
