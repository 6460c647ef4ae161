// One direction of the slot: a pipeline that takes a beat every clock and never stalls inside.
module qt_direction
  import qt_slot_pkg::*;
  import qt_algorithm_pkg::*;
#(
  parameter direction_e Direction = Transmit
) (
  input  logic        clk_i,
  input  logic        rst_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  key_req_t    key_i,  // `variant` would choose among several ciphers
  input  stream_req_t req_i,  // the nonce's last four bytes are zero on the line
  /* verilator lint_on UNUSEDSIGNAL */
  output stream_rsp_t rsp_o
);

  // ---- Four keys. A load overwrites one, which is also how the shell erases it.

  logic [255:0] keys_q[4];

  always_ff @(posedge clk_i) begin
    if (key_i.valid && key_i.direction == Direction) keys_q[key_i.number] <= key_i.key;
  end

  // ---- Intake. Pause may simply lower ready, since fewer than PauseBeats are inside.

  logic take;
  logic [1:0] number_q;
  logic [95:0] nonce_q;
  logic [31:0] count_q;
  beat_t taken_q;

  assign take = req_i.beat.valid && rsp_o.ready;

  always_ff @(posedge clk_i) begin
    rsp_o.ready <= !req_i.pause;
    taken_q <= req_i.beat;
    taken_q.valid <= take && !rst_i;
    if (take) count_q <= count_q + 1'b1;
    if (take && req_i.beat.kind == Header) begin
      {number_q, nonce_q, count_q} <= {req_i.number, req_i.nonce[95:0], 32'd0};
    end
  end

  // ---- Keystream, two rounds to a stage. An empty stage keeps nothing that came from a key.

  localparam int Stages = Rounds / 2;

  beat_t beats_q[Stages+1];
  block_t first, first_q[Stages+1], state_q[Stages+1];

  assign first = taken_q.valid ? first_state(keys_q[number_q], nonce_q, count_q) : '0;

  always_ff @(posedge clk_i) begin
    beats_q[0] <= taken_q;
    first_q[0] <= first;
    state_q[0] <= first;
    for (int n = 0; n < Stages; n++) begin
      beats_q[n+1] <= beats_q[n];
      first_q[n+1] <= first_q[n];
      state_q[n+1] <= double_round(state_q[n]);  // which leaves zeros as they are
    end
    if (rst_i) for (int n = 0; n <= Stages; n++) beats_q[n].valid <= 1'b0;
  end

  // ---- Output. Both directions compute the tag over the ciphertext, and the shell compares tags.

  beat_t beat;
  block_t stream, result, ciphertext;
  mac_t mac_q;
  logic [6:0] associated_bytes_q;
  logic [13:0] payload_bytes_q;

  assign beat = beats_q[Stages];
  assign stream = keystream(first_q[Stages], state_q[Stages]);
  assign result = beat.data ^ stream;
  assign ciphertext = Direction == Transmit ? result : beat.data;

  always_ff @(posedge clk_i) begin
    // A Header gives no beat, which makes the idle cycle that must follow each Trailer.
    rsp_o.beat <= '0;
    if (rst_i) begin
      mac_q <= '0;
    end else if (beat.valid) begin
      case (beat.kind)
        Header: begin
          mac_q <= absorb(mac_start(stream[7:0]), beat.data, beat.bytes);
          {associated_bytes_q, payload_bytes_q} <= {beat.bytes, 14'd0};
        end
        Payload: begin
          mac_q <= absorb(mac_q, ciphertext, beat.bytes);
          payload_bytes_q <= payload_bytes_q + 14'(beat.bytes);
          rsp_o.beat <= '{valid: 1'b1, kind: Payload, bytes: beat.bytes, data: result};
        end
        default: begin
          mac_q <= '0;
          rsp_o.beat <= '{valid: 1'b1, kind: Trailer, default: '0};
          rsp_o.beat.data[127:0] <= tag(mac_q, 64'(associated_bytes_q), 64'(payload_bytes_q));
        end
      endcase
    end
  end

endmodule
