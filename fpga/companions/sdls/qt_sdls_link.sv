// The frames' streams. It takes a frame into the buffer, and later sends what has become of it.
module qt_sdls_link
  import qt_companion_pkg::*;
  import qt_sdls_pkg::*;
  import qt_sdls_frame_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,
    input logic enable_i,

    input  stream_t in_i,
    output logic    in_ready_o,
    output stream_t out_o,
    input  logic    out_ready_i,

    output logic       held_o,  // a frame is in the buffer, until its departure
    output frame_t     frame_o,
    input  departure_t departure_i,

    output logic [3:0]  write_o,  // in_i's bytes, at frame_o.bytes
    output address_t    read_at_o,
    input  logic [31:0] word_i
);

  typedef enum logic [1:0] {
    Receive,
    Hold,
    Send,
    Drain
  } step_e;

  typedef struct packed {
    step_e       step;
    frame_t      frame;
    departure_t  departure;  // what is left of it
    logic [15:0] crc;
    logic        out_valid;
    logic [3:0]  out_keep;
    logic [3:0]  out_fecf_high;  // the bytes that the FECF replaces
    logic [3:0]  out_fecf_low;
  } state_t;

  state_t d, q;
  logic [31:0] out_q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  wire [5:0] unused = in_i.user[7:2];
  wire takes = in_i.valid && in_ready_o;
  wire sends = q.step == Send && (!q.out_valid || out_ready_i);
  wire [2:0] taken = bytes_of(in_i.last, in_i.keep);
  wire length_t left = q.departure.bytes;

  // The FECF is the last two of the bytes that are left.
  wire [5:0] low_lane = q.departure.fecf && left <= 6 ? 6'(7'd1 << left[2:0] >> 1) : '0;
  wire [3:0] keep = keep_of(word_of(left));
  wire [3:0] body = keep & ~low_lane[3:0] & ~low_lane[4:1];
  wire unused_lane = low_lane[5];

  assign in_ready_o = enable_i && q.step == Receive;
  assign write_o = takes ? keep_of(taken) : '0;
  assign read_at_o = d.departure.at;
  assign held_o = q.step == Hold;

  always_comb begin
    frame_o = q.frame;
    frame_o.good_fecf = q.crc == '0;
  end

  always_comb begin
    d = q;
    if (takes || sends) begin
      d.crc = add_to_crc(q.crc, sends ? word_i : in_i.data, sends ? body : write_o);
    end
    case (q.step)
      Receive:
      if (takes) begin
        {d.frame.receives, d.frame.telemetry} = {in_i.user[UserDecrypts], in_i.user[UserTelemetry]};
        if (q.frame.bytes == 0) d.frame.start[63:32] = qt_gcm_pkg::swap_word(in_i.data);
        if (q.frame.bytes == 4) d.frame.start[31:0] = qt_gcm_pkg::swap_word(in_i.data);
        if (q.frame.bytes <= length_t'(MaxFrameBytes)) d.frame.bytes += length_t'(taken);
        if (in_i.last) d.step = Hold;
      end
      Hold: if (departure_i.valid) {d.step, d.departure, d.crc} = {Send, departure_i, 16'hffff};
      Send:
      if (sends) begin
        {d.out_valid, d.out_keep} = {1'b1, keep};
        {d.out_fecf_high, d.out_fecf_low} = {low_lane[4:1], low_lane[3:0]};
        {d.departure.at, d.departure.bytes} = {q.departure.at + 11'd4, left - 12'd4};
        if (left <= 4) d.step = Drain;
      end
      Drain: ;
    endcase
    if (rst_i || q.step == Drain && out_ready_i) begin
      {d.step, d.frame.bytes, d.out_valid, d.crc} = {Receive, 13'd0, 16'hffff};
    end
  end

  always_ff @(posedge clk_i) if (sends) out_q <= kept(word_i, body);

  assign out_o = '{
          valid: q.out_valid,
          last: q.step == Drain,
          user: 8'(q.departure.verdict),
          keep: q.out_keep,
          data: out_q | kept({4{q.crc[15:8]}}, q.out_fecf_high)
                      | kept({4{q.crc[7:0]}}, q.out_fecf_low)
      };

endmodule
