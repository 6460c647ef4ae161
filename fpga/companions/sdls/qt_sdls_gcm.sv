// AES-256-GCM at a word every cycle, for sections of less than 4 GiB.
module qt_sdls_gcm
  import qt_sdls_pkg::*;
  import qt_gcm_pkg::*;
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

  typedef enum logic [3:0] {
    Idle,
    StartKey,
    ExpandKey,
    HashKey,
    Nonce,  // a long one is hashed into the first counter
    NonceLength,
    NonceHash,
    Mask,
    Associate,
    Text,
    Lengths,
    Hash,
    Tag
  } step_e;

  typedef struct packed {
    step_e       step;
    logic [1:0]  column;
    logic [1:0]  copy;
    logic [31:0] associated_bytes;
    logic [31:0] text_bytes;
    logic        out_valid;
    logic        out_last;
    logic        out_tag;
    logic [2:0]  out_bytes;
  } state_t;

  state_t d, q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  // ---- The key

  logic [255:0] staged_q;
  logic [qt_aes_pkg::Rounds:0] key_write;
  logic [1:0] unused_skipped, key_column;
  logic expanded, restart, keystream_valid, keystream_ready;
  logic [31:0] keystream, hash_key;
  block_t round_key, counter;

  wire [Copies-1:0] copy = Copies'(1) << q.copy;
  wire last_copy = q.copy == 2'(Copies - 1);

  always_ff @(posedge clk_i) staged_q <= key_i.valid ? {key_i.word, staged_q[255:32]} : '0;

  qt_aes_key_expand u_expand (
      .clk_i,
      .reset_i        (rst_i),
      .start_i        (q.step == StartKey),
      .variant_i      ('1),
      .key_i          (staged_q),
      .write_o        (key_write),
      .round_key_o    (round_key),
      .skipped_pairs_o(unused_skipped),
      .done_o         (expanded)
  );

  qt_sdls_keystream #(Copies, Triplicated) u_keystream (
      .clk_i,
      .key_copy_i (copy),
      .key_write_i(key_write),
      .round_key_i(round_key),
      .restart_i  (restart),
      .counter_i  (counter),
      .counts_i   (q.step != HashKey),
      .valid_o    (keystream_valid),
      .word_o     (keystream),
      .ready_i    (keystream_ready)
  );

  // Each copy of H comes from an encryption of its own.
  qt_sdls_store #(.Depth(4), .Copies(Copies)) u_hash_key (
      .clk_i,
      .write_i    (q.step == HashKey && keystream_valid ? copy : '0),
      .write_row_i(q.column),
      .data_i     (keystream),
      .read_row_i (key_column),
      .data_o     (hash_key)
  );

  // ---- The hash

  word_t hashed;
  logic hashed_ready, block_valid, block_ready, unused_last, hash_idle, moves;
  logic [4:0] block_bytes;
  block_t block, hash;

  wire hash_done = hash_idle && !block_valid;

  qt_sdls_gather #(Triplicated) u_gather (
      .clk_i,
      .rst_i,
      .word_i (hashed),
      .ready_o(hashed_ready),
      .valid_o(block_valid),
      .last_o (unused_last),
      .bytes_o(block_bytes),
      .block_o(block),
      .ready_i(block_ready)
  );

  qt_sdls_ghash #(Triplicated) u_ghash (
      .clk_i,
      .clear_i     (q.step == Idle || q.step == Mask),
      .key_column_o(key_column),
      .key_word_i  (hash_key),
      .valid_i     (block_valid && block_bytes != '0),
      .ready_o     (block_ready),
      .block_i     (block),
      .idle_o      (hash_idle),
      .hash_o      (hash)
  );

  // ---- The message

  logic [3:0][31:0] mask_q;
  logic [31:0] out_q;

  wire out_free = !q.out_valid || req_i.out_ready;
  wire [31:0] crypted = req_i.in.data ^ keystream;
  wire [31:0] section_bytes = q.column[1] ? q.text_bytes : q.associated_bytes;

  assign idle_o = q.step == Idle;
  assign in_ready_o = hashed_ready && (q.step == Associate || q.step == Text && out_free);
  assign {out_o, out_tag_o} = {q.out_valid, q.out_last, q.out_bytes, out_q, q.out_tag};

  assign restart = req_i.start || expanded || q.step == NonceHash && hash_done;
  assign counter = q.step == ExpandKey ? '0
                 : q.step == NonceHash ? hash : {swap_word(32'd1), req_i.nonce[95:0]};
  assign keystream_ready = q.step inside {HashKey, Mask} || q.step == Text && moves;

  always_comb begin
    hashed = '{valid: 1'b0, last: q.column == 2'd3, bytes: 3'd4, data: req_i.in.data};
    case (q.step)
      Nonce: {hashed.valid, hashed.data} = {1'b1, req_i.nonce[32*q.column+:32]};
      NonceLength, Lengths: begin
        hashed.valid = 1'b1;
        hashed.data = swap_word(q.column[0] ? section_bytes << 3 : section_bytes >> 29);
      end
      Associate: hashed = req_i.in;
      Text: begin
        hashed = req_i.in;
        hashed.valid = req_i.in.valid && out_free;
        if (!req_i.decrypt) hashed.data = crypted;
      end
      default: ;
    endcase
  end

  always_comb begin
    case (q.step)
      HashKey, Mask: moves = keystream_valid;
      Tag: moves = out_free;
      default: moves = hashed.valid && hashed_ready;
    endcase
  end

  always_comb begin
    automatic logic ends = moves && hashed.last;
    d = q;
    if (req_i.out_ready) d.out_valid = 1'b0;
    if (moves && !(q.step inside {Associate, Text})) d.column = q.column + 1'b1;
    if (moves && q.step inside {Text, Tag}) begin
      {d.out_valid, d.out_last, d.out_bytes} = {1'b1, hashed.last, hashed.bytes};
      d.out_tag = q.step == Tag;
    end
    case (q.step)
      Idle: begin
        {d.associated_bytes, d.text_bytes, d.copy} = {32'd0, 32'd16, key_i.copy};
        if (key_i.valid && &key_i.column) d.step = StartKey;
        if (req_i.start) d.step = req_i.long_nonce ? Nonce : Mask;
      end
      StartKey: d.step = ExpandKey;
      ExpandKey: if (expanded) {d.step, d.copy} = {last_copy ? HashKey : Idle, 2'd0};
      HashKey: if (ends) {d.step, d.copy} = {last_copy ? Idle : HashKey, q.copy + 1'b1};
      Nonce: if (ends) d.step = NonceLength;
      NonceLength: if (ends) d.step = NonceHash;
      NonceHash: if (hash_done) d.step = Mask;
      Mask: {d.step, d.text_bytes} = {ends ? Associate : Mask, 32'd0};
      Associate: begin
        if (moves) d.associated_bytes = q.associated_bytes + 32'(req_i.in.bytes);
        if (ends) d.step = Text;
      end
      Text: begin
        if (moves) d.text_bytes = q.text_bytes + 32'(req_i.in.bytes);
        if (ends) d.step = Lengths;
      end
      Lengths: if (ends) d.step = Hash;
      Hash: if (hash_done) d.step = Tag;
      Tag: if (ends) d.step = Idle;
      default: d.step = Idle;
    endcase
    if (rst_i) {d.step, d.column, d.out_valid} = {Idle, 3'd0};
  end

  always_ff @(posedge clk_i) begin
    if (moves && q.step inside {Mask, Tag}) mask_q <= {keystream, mask_q[3:1]};
    if (moves && q.step == Text) out_q <= crypted;
    if (moves && q.step == Tag) out_q <= hash[32*q.column+:32] ^ mask_q[0];
  end

endmodule
