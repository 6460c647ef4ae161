// Steps AES rounds on one round's logic, a cycle each. It takes a block every Steps cycles at most.
module qt_xts_loop
  import qt_gcm_pkg::*;
  import qt_xts_pkg::*;
#(
    parameter bit Inverse    = 0,
    parameter int FirstRound = 1,
    parameter int Steps      = 4
) (
    input logic      clk_i,
    input logic      flush_i,
    input key_word_t key_i,

    input logic   start_i,
    input block_t block_i,

    output logic   done_o,
    output block_t block_o
);

  typedef logic [$clog2(Steps)-1:0] step_t;

  step_t step_q, next;
  block_t key;

  wire active = start_i || step_q != '0;
  wire ends = step_q == step_t'(Steps - 1);
  wire [3:0] key_step = key_i.round - 4'(FirstRound);

  assign next = flush_i || ends ? '0 : step_q + step_t'(active);

  always_ff @(posedge clk_i) begin
    step_q <= next;
    done_o <= ends && !flush_i;
  end

  qt_crypto_ram #(.AddressBits($bits(step_t))) u_keys (
      .clk_i,
      .write_i        (key_i.valid && key_i.column == '1 && key_step < 4'(Steps)),
      .write_address_i(step_t'(key_step)),
      .write_data_i   (key_i.words),
      .read_i         (1'b1),
      .read_address_i (next),
      .read_data_o    (key)
  );

  block_t state;

  always_comb begin
    if (start_i) state = block_i;
    else state = block_o;
  end

  if (Inverse) begin : gen_inverse
    qt_aes_inverse_round u_round (
        .clk_i,
        .valid_i(active),
        .key_i  (key),
        .state_i(state),
        .state_o(block_o)
    );
  end else begin : gen_forward
    qt_aes_round #(.Blocks(1)) u_round (
        .clk_i,
        .valid_i(active),
        .key_i  (key),
        .state_i(state),
        .state_o(block_o)
    );
  end

endmodule
