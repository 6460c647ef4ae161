// Ascon-AEAD128 at a word every cycle: the appliance's stage of two rounds, closed on itself.
module qt_sdls_ascon
  import qt_sdls_pkg::*;
#(
    parameter int Copies = 1,
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,

    input  key_word_t   key_i,
    output logic        idle_o,
    input  cipher_req_t req_i,
    output logic        in_ready_o,
    output word_t       out_o,
    output logic        out_tag_o
);

  import qt_ascon_pkg::round_constant;

  // Pairs of rounds are numbered so that each permutation ends with the same one.
  localparam logic [2:0] FirstOfEight = 3'd2;
  localparam logic [2:0] LastPair = 3'd5;

  typedef enum logic [2:0] {
    Idle,
    Initialise,
    Associate,
    Separate,
    Text,
    Finalise,
    Tag
  } step_e;

  typedef struct packed {
    step_e      step;
    logic       running;
    logic [2:0] pair;
    logic       associated;  // there has been associated data
    logic       pads;        // a section has ended with a full block, so an empty one follows
    logic       out_valid;
    logic       out_last;
    logic       out_tag;
    logic [4:0] out_bytes;   // still to leave
    logic [1:0] out_column;
  } state_t;

  state_t d, q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  // ---- The key

  logic [3:0][31:0] key_words;
  logic [1:0][63:0] key;
  logic [1:0] unused;

  assign {key, unused} = {key_words, key_i.column[2], req_i.long_nonce};

  for (genvar n = 0; n < 4; n++) begin : gen_key
    qt_sdls_store #(.Copies(Copies)) u_word (
        .clk_i,
        .write_i    (Copies'(key_i.valid && key_i.column[1:0] == n) << key_i.copy),
        .write_row_i('0),
        .data_i     (key_i.word),
        .read_row_i ('0),
        .data_o     (key_words[n])
    );
  end

  // ---- Blocks

  logic gathered, gathered_last, absorbs;
  logic [4:0] gathered_bytes;
  logic [127:0] block;

  qt_sdls_gather #(Triplicated) u_gather (
      .clk_i,
      .rst_i,
      .word_i (req_i.in),
      .ready_o(in_ready_o),
      .valid_o(gathered),
      .last_o (gathered_last),
      .bytes_o(gathered_bytes),
      .block_o(block),
      .ready_i(absorbs && !q.pads)
  );

  wire out_ends = q.out_bytes <= 5'd4;
  wire out_free = !q.out_valid || req_i.out_ready && out_ends;
  wire [4:0] bytes = q.pads ? '0 : gathered_bytes;
  wire closes = !bytes[4];  // it holds the padding
  wire skips = q.step == Associate && bytes == '0 && !q.associated;
  wire gives_tag = q.step == Tag && out_free;

  assign absorbs = !q.running && (gathered || q.pads)
      && (q.step == Associate || q.step == Text && out_free);

  // ---- The permutation

  qt_ascon_pkg::state_t state, absorbed, addend;
  logic [127:0] rate;

  wire starts_eight = absorbs && !skips && !(q.step == Text && closes);
  wire [2:0] pair = q.running ? q.pair : FirstOfEight;

  always_comb begin
    rate = state[1:0];
    if (absorbs && !skips) begin
      for (int n = 0; n < 16; n++) begin
        // Ciphertext takes the place of the rate's bytes. Anything else is added to them.
        if (q.step == Text && req_i.decrypt && 5'(n) < bytes) rate[8*n+:8] = '0;
        rate[8*n] ^= 5'(n) == bytes;
      end
      if (!q.pads) rate ^= block;
    end
    absorbed = {state[4:2], rate};
  end

  always_comb begin
    addend = '0;
    if (req_i.start) addend = {req_i.nonce, key, qt_ascon_pkg::InitialValue};
    if (q.step inside {Initialise, Finalise} && q.pair == LastPair) addend[4:3] = key;
    if (q.step == Separate && !q.running) addend[4][63] = 1'b1;
    if (q.step == Text && absorbs && closes) addend[3:2] = key;
  end

  qt_ascon_stage u_stage (
      .clk_i,
      .clear_i    (rst_i || gives_tag),
      .run_i      (q.running || starts_eight),
      .constants_i({round_constant({pair, 1'b1}), round_constant({pair, 1'b0})}),
      .state_i    (absorbed),
      .addend_i   (addend),
      .state_o    (state)
  );

  always_comb begin
    d = q;
    if (q.out_valid && req_i.out_ready) begin
      d.out_valid = !out_ends;
      {d.out_bytes, d.out_column} = {q.out_bytes - 5'd4, q.out_column + 1'b1};
    end
    if (q.running || starts_eight) {d.running, d.pair} = {pair != LastPair, pair + 1'b1};
    if (absorbs) {d.pads, d.associated} = {!closes && gathered_last, 1'b1};
    if (absorbs && q.step == Text && !q.pads || gives_tag) begin
      {d.out_valid, d.out_tag, d.out_column} = {1'b1, gives_tag, 2'd0};
      {d.out_last, d.out_bytes} = gives_tag ? {1'b1, 5'd16} : {gathered_last, bytes};
    end
    case (q.step)
      Idle: if (req_i.start) {d.step, d.running, d.pair, d.associated} = {Initialise, 5'b1_000_0};
      Initialise: if (q.pair == LastPair) d.step = Associate;
      Associate: if (absorbs && closes) d.step = Separate;
      Separate: if (!q.running) d.step = Text;
      Text: if (absorbs && closes) {d.step, d.running, d.pair} = {Finalise, 4'b1_000};
      Finalise: if (q.pair == LastPair) d.step = Tag;
      Tag: if (gives_tag) d.step = Idle;
      default: d.step = Idle;
    endcase
    if (rst_i) d = '0;
  end

  // ---- The way out

  logic [3:0][31:0] out_q;

  always_ff @(posedge clk_i) begin
    if (gives_tag) out_q <= state[4:3];
    else if (absorbs) out_q <= state[1:0] ^ block;
  end

  assign idle_o = q.step == Idle;
  assign out_tag_o = q.out_tag;
  assign out_o = '{
          valid: q.out_valid,
          last: q.out_last && out_ends,
          bytes: out_ends ? q.out_bytes[2:0] : 3'd4,
          data: out_q[q.out_column]
      };

endmodule
