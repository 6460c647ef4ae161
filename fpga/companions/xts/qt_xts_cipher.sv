// AES-256 or its inverse at a word a cycle. Words may enter with gaps; a block leaves without.
//
// Three loops do four rounds each, which is as much as keeps the pace. The last two rounds work a
// column at a time, on a quarter of the logic.
module qt_xts_cipher
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
  import qt_xts_pkg::*;
#(
    parameter bit Inverse = 0
) (
    input logic      clk_i,
    input logic      flush_i,
    input logic      restart_i,  // forgets the words of an unfinished block
    input key_word_t key_i,

    input  logic    valid_i,
    input  column_t word_i,
    output logic    valid_o,
    output column_t word_o
);

  localparam int Loops = 3;

  logic [1:0] column;
  column_t first_key;
  column_t [3:0] whitened_q;
  logic gathered_q;

  qt_xts_round_key #(0) u_first_key (
      .clk_i,
      .key_i,
      .restart_i(flush_i || restart_i),
      .advance_i(valid_i),
      .column_o (column),
      .word_o   (first_key)
  );

  always_ff @(posedge clk_i) begin
    if (valid_i) whitened_q <= {word_i ^ first_key, whitened_q[3:1]};
    gathered_q <= valid_i && column == '1 && !flush_i;
  end

  for (genvar n = 0; n < Loops; n++) begin : gen_loop
    logic start, done;
    block_t previous, block;

    if (n == 0) begin : gen_first
      assign start = gathered_q;
      assign previous = whitened_q;
    end else begin : gen_later
      assign start = gen_loop[n-1].done;
      assign previous = gen_loop[n-1].block;
    end

    qt_xts_loop #(.Inverse(Inverse), .FirstRound(1 + 4 * n)) u_loop (
        .clk_i,
        .flush_i,
        .key_i,
        .start_i(start),
        .block_i(previous),
        .done_o (done),
        .block_o(block)
    );
  end

  logic mixing, mixed, unused_last;
  column_t mixed_word;
  column_t [2:0] mixed_q;

  qt_xts_serial_round #(.Inverse(Inverse), .Round(Rounds - 1)) u_mixing (
      .clk_i,
      .flush_i,
      .key_i,
      .start_i(gen_loop[Loops-1].done),
      .block_i(gen_loop[Loops-1].block),
      .valid_o(mixing),
      .last_o (mixed),
      .word_o (mixed_word)
  );

  always_ff @(posedge clk_i) if (mixing) mixed_q <= {mixed_word, mixed_q[2:1]};

  qt_xts_serial_round #(.Inverse(Inverse)) u_last (
      .clk_i,
      .flush_i,
      .key_i,
      .start_i(mixed),
      .block_i({mixed_word, mixed_q}),
      .valid_o,
      .last_o (unused_last),
      .word_o
  );

endmodule
