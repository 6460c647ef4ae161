// One direction of GCM, around a block cipher of fixed latency.
//
// A Header asks for counters 0 to 3: counter 1 masks the tag, and 2 and 3 start the keystream. So
// each Payload beat uses two blocks left over from the beat before, and two of its own.
module qt_gcm_stream
  import qt_slot_pkg::*;
  import qt_gcm_pkg::*;
  import qt_gf128_pkg::spread_t;
#(
  parameter direction_e  Direction = Transmit,
  parameter int unsigned CipherCycles = 16  // from counters_o to keystream_i
) (
  input  logic        clk_i,
  input  logic        reset_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  stream_req_t req_i,  // GCM's nonce is the first 12 bytes
  /* verilator lint_on UNUSEDSIGNAL */
  output stream_rsp_t rsp_o,

  output counters_t counters_o,
  input  blocks_t   keystream_i,

  // The key being loaded: find its H, then store the powers.
  input  logic [1:0] key_number_i,
  input  logic       find_hash_key_i,
  output logic       hash_key_found_o,  // it is keystream_i[0]
  input  logic       write_i,
  input  exponent_t  write_exponent_i,
  input  spread_t    write_power_i
);

  localparam int unsigned WaitBits = $clog2(CipherCycles);

  logic ready, hash_key_asked;

  qt_gcm_admit u_admit (
    .clk_i,
    .reset_i,
    .valid_i          (req_i.beat.valid),
    .kind_i           (req_i.beat.kind),
    .number_i         (req_i.number),
    .nonce_i          (req_i.nonce[95:0]),
    .pause_i          (req_i.pause),
    .ready_o          (ready),
    .hash_key_i       (find_hash_key_i),
    .hash_key_number_i(key_number_i),
    .counters_o,
    .hash_key_o       (hash_key_asked)
  );

  // ---- Beats wait for their keystream

  typedef struct packed {
    logic [1:0]          number;
    kind_e               kind;
    logic [6:0]          bytes;
    logic [BeatBits-1:0] data;
  } waiting_t;

  logic [CipherCycles:0] beats_q;  // bit n: a beat was taken n + 1 cycles ago
  logic [CipherCycles-1:0] hash_keys_q;
  logic [WaitBits-1:0] write_address_q, read_address_q;
  waiting_t waited;

  wire taken = req_i.beat.valid && ready;
  wire due = beats_q[CipherCycles-1];

  qt_crypto_ram #(
    .Width      ($bits(waiting_t)),
    .AddressBits(WaitBits)
  ) u_waiting (
    .clk_i,
    .write_i        (taken),
    .write_address_i(write_address_q),
    .write_data_i   ({req_i.number, req_i.beat.kind, req_i.beat.bytes, req_i.beat.data}),
    .read_i         (due),
    .read_address_i (read_address_q),
    .read_data_o    (waited)
  );

  always_ff @(posedge clk_i) begin
    beats_q <= {beats_q[CipherCycles-1:0], taken};
    hash_keys_q <= {hash_keys_q[CipherCycles-2:0], hash_key_asked};
    if (taken) write_address_q <= write_address_q + 1'b1;
    if (due) read_address_q <= read_address_q + 1'b1;
    if (reset_i) {beats_q, hash_keys_q, write_address_q, read_address_q} <= '0;
  end

  assign hash_key_found_o = hash_keys_q[CipherCycles-1];

  // ---- Counter mode

  block_t [1:0] left_over_q;
  block_t tag_mask_q;
  logic [1:0] number_q;
  beat_t crypted_q;  // all three kinds of beat
  logic [BeatBits-1:0] ciphertext_q;
  logic [BeatBytes-1:0] used_q;

  always_ff @(posedge clk_i) begin
    crypted_q.valid <= beats_q[CipherCycles] && !reset_i;
    used_q <= '0;
    if (beats_q[CipherCycles]) begin
      automatic logic [BeatBits-1:0] crypted = waited.data;
      if (waited.kind == Payload) crypted ^= {keystream_i[1:0], left_over_q};
      if (waited.kind == Header) tag_mask_q <= keystream_i[1];
      if (waited.kind != Trailer) used_q <= ~({BeatBytes{1'b1}} << waited.bytes);
      left_over_q <= keystream_i[3:2];
      number_q <= waited.number;
      crypted_q.kind <= waited.kind;
      crypted_q.bytes <= waited.bytes;
      crypted_q.data <= crypted;
      ciphertext_q <= Direction == Transmit ? crypted : waited.data;
    end
  end

  // ---- The tag, which leaves two cycles or more ahead of the next cell's payload

  logic tag_valid;
  block_t tag;
  beat_t beat_q;

  qt_ghash u_ghash (
    .clk_i,
    .reset_i,
    .write_i,
    .write_number_i(key_number_i),
    .write_exponent_i,
    .write_power_i,
    .beat_i        ({crypted_q.valid, crypted_q.kind, crypted_q.bytes, ciphertext_q}),
    .used_i        (used_q),
    .number_i      (number_q),
    .mask_i        (tag_mask_q),
    .valid_o       (tag_valid),
    .tag_o         (tag)
  );

  always_ff @(posedge clk_i) begin
    automatic logic payload_valid = crypted_q.valid && crypted_q.kind == Payload;
    beat_q.valid <= (payload_valid || tag_valid) && !reset_i;
    if (payload_valid || tag_valid) begin
      beat_q.kind <= tag_valid ? Trailer : Payload;
      beat_q.bytes <= tag_valid ? 7'd16 : crypted_q.bytes;
      beat_q.data <= crypted_q.data;
      if (tag_valid) beat_q.data[127:0] <= tag;
    end
  end

  assign rsp_o = '{ready: ready, beat: beat_q};

endmodule
