// Joins a section's words into blocks, at full rate. Zeros fill a short block.
module qt_sdls_gather
  import qt_sdls_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,

    input  word_t word_i,
    output logic  ready_o,

    output logic         valid_o,
    output logic         last_o,
    output logic [4:0]   bytes_o,
    output logic [127:0] block_o,
    input  logic         ready_i
);

  typedef struct packed {
    logic       valid;
    logic       last;
    logic [4:0] bytes;
  } state_t;

  state_t d, q;
  logic [3:0][31:0] words_q;
  logic [1:0] column;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  assign {valid_o, last_o, bytes_o, block_o} = {q, words_q};
  assign ready_o = !q.valid || ready_i;
  assign column = q.valid ? '0 : q.bytes[3:2];

  always_comb begin
    d = q;
    if (word_i.valid && ready_o) begin
      d = '{word_i.last || column == 2'd3, word_i.last, {1'b0, column, 2'd0} + 5'(word_i.bytes)};
    end else if (q.valid && ready_i) begin
      d = '0;
    end
    if (rst_i) d = '0;
  end

  always_ff @(posedge clk_i) begin
    if (word_i.valid && ready_o) begin
      if (column == '0) words_q <= '0;
      words_q[column] <= kept(word_i.data, keep_of(word_i.bytes));
    end
  end

endmodule
