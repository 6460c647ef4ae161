// The coprocessor's streams. A message enters as packets: the nonce, whose tuser says what to do,
// the associated data, the text, and for decryption the tag. It leaves as two: the text, and one
// with the verdict in tuser, which after encryption holds the tag.
module qt_sdls_messages
  import qt_companion_pkg::*;
  import qt_sdls_regs_codes_pkg::*;
  import qt_sdls_pkg::*;
#(
    parameter bit TakesShortNonce = 1
) (
    input logic clk_i,
    input logic rst_i,

    input  stream_t in_i,
    output logic    in_ready_o,
    output stream_t out_o,
    input  logic    out_ready_i,

    output key_request_t key_o,
    input  key_answer_t  key_i,

    output cipher_req_t cipher_o,
    input  logic        cipher_ready_i,
    input  word_t       cipher_i,
    input  logic        cipher_tag_i
);

  typedef enum logic [2:0] {
    Nonce,
    Key,
    Associated,
    Text,
    Tag,
    SkipTag,
    NoText,
    Verdict
  } step_e;

  step_e step_q;
  verdict_e verdict_q;
  logic decrypt_q, refused_q, tag_ended_q;
  key_id_t id_q;
  logic [2:0] words_q;  // of the nonce; it stops at 7
  logic [3:0][31:0] nonce_q;
  stream_t leaving;
  logic leaving_ready;

  wire [2:0] bytes = bytes_of(in_i.last, in_i.keep);
  wire [2:0] unused_user = in_i.user[UserKey-1:UserTelemetry];
  wire takes = in_i.valid && in_ready_o;
  wire ends = takes && in_i.last;
  wire feeds = step_q inside {Associated, Text};
  wire good_nonce = words_q == 3'd4 || TakesShortNonce && words_q == 3'd3;

  // A decryption's own tag never leaves. It meets the given one, for as long as that lasts.
  wire checks = cipher_i.valid && cipher_tag_i && decrypt_q;
  wire compares = checks && step_q == Tag && (tag_ended_q || in_i.valid);

  assign key_o = '{valid: step_q == Key, id: id_q};
  assign in_ready_o = feeds ? refused_q || cipher_ready_i
                    : step_q == Tag ? checks && !tag_ended_q : step_q inside {Nonce, SkipTag};

  assign cipher_o = '{
          start: step_q == Key && good_nonce && key_i.ready,
          decrypt: decrypt_q,
          long_nonce: words_q[2],
          nonce: nonce_q,
          in: '{feeds && !refused_q && in_i.valid, in_i.last, bytes, in_i.data},
          out_ready: checks ? compares : leaving_ready
      };

  always_comb begin
    leaving = '{valid: 1'b1, last: 1'b1, user: 8'(verdict_q), default: '0};
    if (!(step_q inside {NoText, Verdict})) begin
      {leaving.valid, leaving.last} = {cipher_i.valid && !checks, cipher_i.last};
      leaving.keep = keep_of(cipher_i.bytes);
      leaving.data = kept(cipher_i.data, leaving.keep);
    end
  end

  qt_spill #(logic [$bits(stream_t)-2:0]) u_out (
      .clk_i,
      .rst_i,
      .valid_i(leaving.valid),
      .ready_o(leaving_ready),
      .data_i (leaving[$bits(stream_t)-2:0]),
      .valid_o(out_o.valid),
      .ready_i(out_ready_i),
      .data_o (out_o[$bits(stream_t)-2:0])
  );

  always_ff @(posedge clk_i) begin
    automatic logic finished = 1'b0;
    case (step_q)
      Nonce:
      if (takes) begin
        nonce_q[words_q[1:0]] <= in_i.data;
        words_q <= &words_q || bytes != 3'd4 ? '1 : words_q + 1'b1;
        {decrypt_q, id_q} <= {in_i.user[UserDecrypts], in_i.user[UserKey+:4]};
        if (in_i.last) step_q <= Key;
      end
      Key:
      if (!good_nonce || key_i.missing) begin
        {step_q, refused_q} <= {Associated, 1'b1};
        verdict_q <= good_nonce ? VerdictNoKey : VerdictWrongLength;
      end else if (key_i.ready) begin
        step_q <= Associated;
      end
      Associated: if (ends) step_q <= Text;
      Text: if (ends) step_q <= refused_q ? NoText : Tag;
      NoText: if (leaving_ready) step_q <= decrypt_q ? SkipTag : Verdict;
      Tag:
      if (compares) begin
        if (tag_ended_q || in_i.last != cipher_i.last || bytes != 3'd4) begin
          verdict_q <= VerdictWrongLength;
        end else if (in_i.data != cipher_i.data && verdict_q == VerdictOk) begin
          verdict_q <= VerdictForged;
        end
        if (ends) tag_ended_q <= 1'b1;
        if (cipher_i.last) step_q <= ends || tag_ended_q ? Verdict : SkipTag;
      end else begin
        finished = leaving.valid && leaving_ready && cipher_tag_i && cipher_i.last;
      end
      SkipTag: if (ends) step_q <= Verdict;
      Verdict: finished = leaving_ready;
    endcase
    if (finished || rst_i) begin
      {step_q, verdict_q} <= {Nonce, VerdictOk};
      {words_q, refused_q, tag_ended_q} <= '0;
    end
  end

endmodule
