// Protects or unprotects the frame in the buffer, in place.
//
// A TM frame has room for its security fields. A TC frame's data stay where they are, and its few
// bytes of header move down to make room, or up to close it. The counters are walked twice: first
// for their values and the verdict, and only after the MAC to advance them.
module qt_sdls_secure
  import qt_sdls_regs_codes_pkg::*;
  import qt_gcm_pkg::swap_word;
  import qt_sdls_pkg::*;
  import qt_sdls_frame_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,

    /* verilator lint_off UNUSEDSIGNAL */  // what only the search needs
    input  frame_t     frame_i,
    input  logic       matched_i,
    input  match_t     match_i,
    /* verilator lint_on UNUSEDSIGNAL */
    output departure_t departure_o,

    output address_t    read_at_o,
    input  logic [31:0] word_i,
    output logic [3:0]  write_o,
    output address_t    write_at_o,
    output logic [31:0] word_o,

    output row_t        row_o,
    input  logic [31:0] table_i,
    output logic        table_write_o,
    output logic [31:0] table_o,

    output key_request_t key_o,
    input  key_answer_t  key_i,

    output cipher_req_t cipher_o,
    input  logic        cipher_ready_i,
    input  word_t       cipher_i,
    input  logic        cipher_tag_i
);

  typedef enum logic [4:0] {
    Wait,
    Plan,
    Pad,
    Aim,  // at a counter
    Fetch,
    Count,
    Weigh,
    Key,
    Associate,
    Text,
    Mac,
    Decide,
    Blank,
    Head,
    HeadRest,
    Spi,
    Depart
  } step_e;

  typedef struct packed {
    step_e        step;
    verdict_e     verdict;
    address_t     at;       // of word_i
    address_t     put;
    length_t      left;
    logic [4:0]   index;    // of a counter's byte, or the mask's next word
    logic         at_iv;    // otherwise at the sequence number
    logic         commits;
    logic [31:0]  fetched;  // that byte's word, or the mask's word for word_i
    logic [31:0]  window;
    logic [127:0] nonce;
    address_t     base;     // where the protected frame starts
    address_t     data_at;
    length_t      data_bytes;
  } state_t;

  state_t d, q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  // ---- The layout

  wire receives = frame_i.receives;
  wire grows = !frame_i.telemetry && !receives;
  wire shrinks = !frame_i.telemetry && receives;
  wire security_word_t security = match_i.security;
  wire [2:0] unused = security.unused;
  wire length_t added = length_t'(match_i.header) + length_t'(match_i.shape.mac_bytes);
  wire length_t new_bytes = frame_i.bytes + (grows ? added : shrinks ? -added : '0);
  wire address_t new_base = shrinks ? address_t'(match_i.header) : q.base;
  wire address_t header_at = q.data_at - address_t'(match_i.header);
  wire address_t pad_at = q.data_at - address_t'(security.pad_field_bytes);
  wire address_t mac_at = q.data_at + address_t'(q.data_bytes);

  // ---- The counters

  logic [7:0] value, successor;
  verdict_e counted;

  wire [4:0] iv_bytes = security.long_iv ? 5'd16 : 5'd12;
  wire [4:0] field_bytes = q.at_iv ? security.iv_field_bytes : 5'(security.sn_field_bytes);
  wire in_field = q.index < field_bytes;

  qt_sdls_counter #(Triplicated) u_counter (
      .clk_i,
      .step_i     (q.step == Count),
      .first_i    (q.index == '0),
      .receives_i (receives),
      .in_field_i (in_field),
      .expected_i (q.fetched[8*q.index[1:0]+:8]),
      .field_i    (word_i[7:0]),
      // What a short counter cannot reach of the window must not be cut off it.
      .window_i   (q.window[7:0] | {8{q.left == 1 && q.window[31:8] != '0}}),
      .value_o    (value),
      .successor_o(successor),
      .verdict_o  (counted)
  );

  assign table_write_o = q.step == Count && q.commits;

  always_comb begin
    table_o = q.fetched;
    table_o[8*q.index[1:0]+:8] = successor;
    row_o.association = match_i.association;
    if (q.step inside {Fetch, Count}) row_o.word = 6'(q.at_iv ? IvWord : SnWord) | 6'(q.index[3:2]);
    else if (q.step == Aim) row_o.word = 6'(WindowWord);
    else row_o.word = 6'(MaskWord) | (q.step == Associate ? 6'(q.index) : '0);
  end

  // ---- The cipher

  wire [2:0] bytes = word_of(q.left);
  wire last = q.left <= 4;
  wire feeds = q.step inside {Associate, Text};
  wire takes_text = cipher_i.valid && !cipher_tag_i;
  wire takes_tag = cipher_i.valid && cipher_tag_i;
  wire differs = kept(word_i ^ cipher_i.data, keep_of(bytes)) != '0;

  assign key_o = '{valid: q.step == Key, id: match_i.shape.key};
  assign cipher_o = '{
          start: q.step == Key && key_i.ready,
          decrypt: receives,
          long_nonce: security.long_iv,
          nonce: q.nonce,
          in: '{feeds, last, bytes, q.step == Associate ? word_i & q.fetched : word_i},
          out_ready: 1'b1
      };

  // ---- The buffer

  command_t head;

  always_comb begin
    head = frame_i.start;
    head.length = 10'(new_bytes - 1'b1);
    {write_o, write_at_o, word_o} = {4'h0, q.at, 32'd0};
    case (q.step)
      Pad: if (!receives) write_o = keep_of(3'(security.pad_field_bytes));
      Count: {write_o[0], word_o[7:0]} = {!receives && in_field, value};
      Head: {write_o, word_o} = {4'hf, swap_word(head[63:32])};
      HeadRest: {write_o, word_o} = {keep_of({1'b0, match_i.head[1:0]}), swap_word(head[31:0])};
      Spi: {write_o, word_o} = {4'h3, 16'd0, security.spi[7:0], security.spi[15:8]};
      Blank: write_o = keep_of(bytes);
      default:
      if (takes_text) begin
        {write_o, write_at_o, word_o} = {keep_of(cipher_i.bytes), q.put, cipher_i.data};
      end else if (takes_tag) begin
        {write_o, word_o} = {keep_of(bytes), receives ? '0 : cipher_i.data};
      end
    endcase
  end

  assign read_at_o = d.at;

  wire passes = q.verdict inside {VerdictOk, VerdictClear};

  assign departure_o = '{
          valid: q.step == Depart,
          verdict: q.verdict,
          at: q.verdict == VerdictOk ? new_base : '0,
          bytes: !passes ? '0 : q.verdict == VerdictOk ? new_bytes : frame_i.bytes,
          fecf: passes && match_i.fecf
      };

  always_comb begin
    d = q;
    if (feeds && cipher_ready_i || takes_tag || q.step inside {Head, Blank}) begin
      {d.at, d.left} = {q.at + 11'd4, last ? '0 : q.left - 12'd4};
    end
    if (takes_text) d.put = q.put + 11'd4;

    case (q.step)
      Wait: begin
        {d.verdict, d.commits, d.at_iv} = {match_i.verdict, 2'b00};
        d.base = grows ? -address_t'(match_i.header) : '0;
        d.data_at = address_t'(match_i.head) + (grows ? '0 : address_t'(match_i.header));
        d.data_bytes = frame_i.bytes - length_t'(match_i.head) - length_t'(match_i.tail)
            - (grows ? '0 : added);
        if (matched_i) d.step = match_i.verdict == VerdictOk ? Plan : Depart;
      end
      Plan: {d.step, d.at} = {Pad, pad_at};
      Pad: begin
        d.step = Aim;
        // Neither cipher pads.
        if (receives && kept(word_i, keep_of(3'(security.pad_field_bytes))) != '0) begin
          {d.step, d.verdict} = {Depart, VerdictBadHeader};
        end
      end
      Aim: begin
        {d.step, d.index, d.window} = {Fetch, 5'd0, table_i};
        if (q.at_iv || security.sn_field_bytes == '0) begin
          {d.at_iv, d.left} = {1'b1, length_t'(iv_bytes)};
          d.at = header_at + address_t'(security.iv_field_bytes) + 1'b1;
        end else begin
          {d.left, d.at} = {length_t'(security.sn_field_bytes), pad_at - 1'b1};
        end
      end
      Fetch: {d.step, d.fetched} = {Count, table_i};
      Count: begin
        {d.at, d.index, d.left} = {q.at - 1'b1, q.index + 1'b1, q.left - 1'b1};
        {d.nonce, d.window} = {q.nonce[119:0], value, q.window >> 8};
        d.fetched = table_o;
        d.step = q.left == 1 ? Weigh : &q.index[1:0] ? Fetch : Count;
      end
      Weigh: begin
        if (q.verdict == VerdictOk) d.verdict = counted;
        d.at_iv = !q.at_iv;
        if (!q.at_iv) d.step = Aim;
        else if (!q.commits && receives) d.step = Key;
        else if (!q.commits && d.verdict == VerdictOk) {d.step, d.at} = {Spi, header_at};
        else if (shrinks) {d.step, d.at} = {Head, new_base};
        else if (receives) {d.step, d.at, d.left} = {Blank, header_at, length_t'(match_i.header)};
        else d.step = Depart;
      end
      Spi: {d.step, d.at} = {grows ? Head : Key, q.base};
      Head: d.step = HeadRest;
      HeadRest: d.step = receives ? Depart : Key;
      Key: begin
        {d.at, d.put, d.index, d.fetched} = {q.base, q.data_at, 5'd1, table_i};
        d.left = length_t'(match_i.head) + length_t'(match_i.header)
            + (security.encrypts ? '0 : q.data_bytes);
        if (key_i.missing) {d.step, d.verdict} = {Depart, VerdictNoKey};
        else if (key_i.ready) d.step = Associate;
      end
      Associate:
      if (cipher_ready_i) begin
        d.fetched = table_i;
        if (!(&q.index)) d.index = q.index + 1'b1;
        if (last) {d.step, d.at, d.left} = {Text, q.data_at, security.encrypts ? q.data_bytes : '0};
      end
      Text:
      if (cipher_ready_i && last) begin
        {d.step, d.at, d.left} = {Mac, mac_at, length_t'(match_i.shape.mac_bytes)};
      end
      Mac:
      if (takes_tag) begin
        if (receives && differs) d.verdict = VerdictForged;
        if (cipher_i.last) d.step = Decide;
      end
      Decide: {d.step, d.commits} = {q.verdict == VerdictOk ? Aim : Depart, 1'b1};
      Blank: if (last) d.step = Depart;
      default: d.step = Wait;
    endcase
    if (rst_i) d.step = Wait;
  end

endmodule
