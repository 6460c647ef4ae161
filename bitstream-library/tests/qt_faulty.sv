// Wraps a sound module, and breaks the one rule that +fault=NAME names. Variant 1 inverts the key.
module qt_cipher
  import qt_slot_pkg::*;
#(
  parameter logic [31:0] Identity = 32'd1
) (
  input  logic      clk_i,
  input  slot_req_t req_i,
  output slot_rsp_t rsp_o
);

  string fault;
  initial if (!$value$plusargs("fault=%s", fault)) fault = "";

  slot_req_t req;
  slot_rsp_t rsp;
  beat_t in, out, last_out_q;
  key_req_t last_key_q;
  logic [1:0] number_q;
  logic open_q, gap_q, keyed_q;
  int cycles_q = 0;
  logic [7:0] kept_q = '0;
  int stall_q, key_stall_q;

  qt_sound #(.Identity(Identity)) u_sound (.clk_i, .req_i(req), .rsp_o(rsp));

  // Faults in a stream are all on the receiving one.
  assign in  = req_i.stream[Receive].beat;
  assign out = rsp.stream[Receive].beat;

  always_ff @(posedge clk_i) begin
    if (fault inside {"resets_once", "restless"}) cycles_q <= cycles_q + 1;
    last_out_q <= out;
    last_key_q <= req_i.key;
    gap_q <= open_q && !in.valid;
    if (stall_q > 0) stall_q <= stall_q - 1;
    if (key_stall_q > 0) key_stall_q <= key_stall_q - 1;
    if (req_i.key.valid) {keyed_q, key_stall_q} <= {1'b1, fault == "key_stalls" ? 32'd2000 : 32'd150};
    if (in.valid && rsp_o.stream[Receive].ready) begin
      open_q <= in.kind != Trailer;
      if (in.kind == Header) number_q <= req_i.stream[Receive].number;
      if (in.kind == Trailer && fault == "slow") stall_q <= 11;
    end
    if (req_i.key.valid && req_i.key.number == 3 && fault == "key_stalls") stall_q <= 100;
    if (fault == "keeps_a_byte" && out.valid && out.kind == Payload && out.bytes == 16) begin
      kept_q <= out.data[7:0];
    end
    if (req_i.reset) {open_q, keyed_q, stall_q, key_stall_q, last_key_q.valid} <= '0;
  end

  always_comb begin
    req = req_i;
    if (req_i.key.variant == 1 && fault != "one_variant") req.key.key = ~req_i.key.key;
    if (stall_q > 0) req.stream[Receive].beat.valid = 1'b0;
    case (fault)
      "reads_junk": if (in.bytes < 64) req.stream[Receive].beat.data[0] ^= in.data[511];
      "minds_gaps": req.stream[Receive].beat.data[0] ^= gap_q;
      "ignores_pause": req.stream[Receive].pause = 1'b0;
      "resets_once": req.reset &= cycles_q < 16;
      "two_numbers": {req.key.number[1], req.stream[0].number[1], req.stream[1].number[1]} = '0;
      "minds_reloads":
      req.key.key[0] ^= open_q && req_i.key.direction == Receive && req_i.key.number == number_q;
      "never_erases": req.key.valid &= req_i.key.key != '0;
      "reads_key_late": req.key.valid = last_key_q.valid;
      "loses_trailers": if (in.kind == Trailer) req.stream[Receive].beat.valid = 1'b0;
      default: ;
    endcase
  end

  always_comb begin
    rsp_o = rsp;
    if (stall_q > 0) rsp_o.stream[Receive].ready = 1'b0;
    case (fault)
      "one_length": if (out.bytes == 37) rsp_o.stream[Receive].beat.data[8*36] ^= 1'b1;
      "wrong_count": rsp_o.stream[Receive].beat.bytes = 64;
      "wrong_tag": if (out.kind == Trailer) rsp_o.stream[Receive].beat.data[127] ^= 1'b1;
      "no_idle_cycle": if (last_out_q.kind == Trailer) rsp_o.stream[Receive].beat = last_out_q;
      "combinational": rsp_o.stream[Receive].beat.data[511] ^= req_i.stream[Receive].pause;
      "keeps_a_byte": if (!out.valid) rsp_o.stream[Receive].beat.data[7:0] = kept_q;
      "hangs": rsp_o.stream[Receive].beat.valid = 1'b0;
      "identity": rsp_o.identity = 32'd1;
      "key_always_ready": rsp_o.key_ready = 1'b1;
      "key_never_ready": rsp_o.key_ready = !keyed_q;
      "key_stalls": rsp_o.key_ready = key_stall_q == 0;
      "never_erases", "reads_key_late": rsp_o.key_ready = key_stall_q < 148;
      "restless": if (keyed_q && key_stall_q == 0) rsp_o.key_ready = cycles_q % 64 != 0;
      default: ;
    endcase
  end

endmodule
