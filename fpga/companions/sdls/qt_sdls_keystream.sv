// AES-256 on a counter, a word for each step. Four rounds are built: one for the first, and three
// that each keep a block for four steps. The last round works on one column as it leaves.
module qt_sdls_keystream
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
#(
    parameter int Copies = 1,
    parameter bit Triplicated = 0
) (
    input logic clk_i,

    input logic [Copies-1:0] key_copy_i,
    input logic [Rounds:0]   key_write_i,
    input block_t            round_key_i,

    input  logic    restart_i,
    input  block_t  counter_i,  // the first, with restart_i
    input  logic    counts_i,   // otherwise the same block is encrypted again and again
    output logic    valid_o,
    output column_t word_o,
    input  logic    ready_i
);

  localparam int Loops = 3;
  localparam int FillSteps = Rounds + 1;

  typedef struct packed {
    logic [3:0] filled;
    logic [1:0] phase;
    block_t     counter;
  } state_t;

  state_t d, q;
  logic step;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  assign valid_o = q.filled == 4'(FillSteps);
  assign step = !valid_o || ready_i;

  always_comb begin
    d = q;
    if (step) begin
      d.phase = q.phase + 1'b1;
      if (!valid_o) d.filled = q.filled + 1'b1;
      if (q.phase == 2'd3) begin
        d.counter[127:96] = swap_word(swap_word(q.counter[127:96]) + 32'(counts_i));
      end
    end
    if (restart_i) d = '{filled: '0, phase: 2'd3, counter: counter_i};
  end

  // ---- Round keys: those of the rounds that are built alone, and four for each loop

  localparam int LoneRounds[3] = '{0, 1, Rounds};

  block_t lone_keys[3];

  for (genvar n = 0; n < 3; n++) begin : gen_lone_key
    qt_sdls_store #(.Width(128), .Copies(Copies)) u_key (
        .clk_i,
        .write_i    (key_write_i[LoneRounds[n]] ? key_copy_i : '0),
        .write_row_i('0),
        .data_i     (round_key_i),
        .read_row_i ('0),
        .data_o     (lone_keys[n])
    );
  end

  // ---- Rounds

  block_t first;

  qt_aes_round #(.Blocks(1)) u_first (
      .clk_i,
      .valid_i(step && q.phase == 2'd3),
      .key_i  (lone_keys[1]),
      .state_i(q.counter ^ lone_keys[0]),
      .state_o(first)
  );

  for (genvar loop = 0; loop < Loops; loop++) begin : gen_loop
    block_t key, previous, state;
    wire [3:0] writes = key_write_i[2+4*loop+:4];

    if (loop == 0) begin : gen_first
      assign previous = first;
    end else begin : gen_later
      assign previous = gen_loop[loop-1].state;
    end

    qt_sdls_store #(.Width(128), .Depth(4), .Copies(Copies)) u_keys (
        .clk_i,
        .write_i    (|writes ? key_copy_i : '0),
        .write_row_i({writes[3] || writes[2], writes[3] || writes[1]}),
        .data_i     (round_key_i),
        .read_row_i (q.phase),
        .data_o     (key)
    );

    qt_aes_round #(.Blocks(1)) u_round (
        .clk_i,
        .valid_i(step),
        .key_i  (key),
        .state_i(q.phase == '0 ? previous : state),
        .state_o(state)
    );
  end

  block_t leaving_q;
  column_t substituted;
  wire [1:0] column = q.phase - 1'b1;

  qt_aes_sub_column u_last (
      .valid_i(step),
      .rows_i (shifted_column(leaving_q, column, 1'b0)),
      .rows_o (substituted)
  );

  always_ff @(posedge clk_i) begin
    if (step) begin
      if (q.phase == '0) leaving_q <= gen_loop[Loops-1].state;
      word_o <= substituted ^ lone_keys[2][32*column+:32];
    end
  end

endmodule
