// A full round of the equivalent inverse cipher on one block, in one cycle.
module qt_aes_inverse_round
  import qt_gcm_pkg::*;
  import qt_aes_inverse_pkg::*;
(
  input  logic   clk_i,
  input  logic   valid_i,
  input  block_t key_i,
  input  block_t state_i,
  output block_t state_o
);

  for (genvar column = 0; column < 4; column++) begin : gen_column
    logic [31:0] rows;

    qt_aes_column_round #(.Inverse(1)) u_round (
      .valid_i,
      .key_i (key_i[32*column+:32]),
      .rows_i(shifted_column(state_i, 2'(column), 1'b1)),
      .rows_o(rows)
    );

    always_ff @(posedge clk_i) if (valid_i) state_o[32*column+:32] <= rows;
  end

endmodule
