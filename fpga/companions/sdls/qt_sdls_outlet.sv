// Sends a frame from the buffer, with a new FECF and its verdict.
module qt_sdls_outlet
  import qt_companion_pkg::*;
  import qt_sdls_pkg::*;
  import qt_sdls_frame_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,

    output logic       idle_o,
    input  departure_t departure_i,

    output address_t    read_at_o,
    input  logic [31:0] word_i,

    output stream_t out_o,
    input  logic    ready_i
);

  typedef struct packed {
    departure_t  rest;
    logic [15:0] crc;
    logic        valid;
    logic [3:0]  keep;
    logic [4:0]  fecf_end;  // one bit, for the byte that ends the FECF; 4 is the next word's first
  } state_t;

  state_t d, q;
  logic [31:0] body_q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  wire reads = q.rest.valid && (!q.valid || ready_i);
  wire length_t left = q.rest.bytes;
  wire [3:0] keep = keep_of(word_of(left));
  wire [4:0] fecf_end = q.rest.fecf && left <= 5 ? 5'(6'd1 << left[2:0] >> 1) : '0;
  wire [3:0] body = keep & ~fecf_end[3:0] & ~fecf_end[4:1];

  assign idle_o = !q.rest.valid && !q.valid;
  assign read_at_o = d.rest.at;

  always_comb begin
    d = q;
    if (ready_i) d.valid = 1'b0;
    if (reads) begin
      {d.valid, d.keep, d.fecf_end} = {1'b1, keep, fecf_end};
      {d.rest.valid, d.rest.at, d.rest.bytes} = {left > 4, q.rest.at + 11'd4, left - 12'd4};
      d.crc = add_to_crc(q.crc, word_i, body);
    end
    if (departure_i.valid) {d.rest, d.crc} = {departure_i, 16'hffff};
    if (rst_i) {d.rest.valid, d.valid} = '0;
  end

  always_ff @(posedge clk_i) if (reads) body_q <= kept(word_i, body);

  assign out_o = '{
          valid: q.valid,
          last: !q.rest.valid,
          user: 8'(q.rest.verdict),
          keep: q.keep,
          data: body_q | kept({4{q.crc[15:8]}}, q.fecf_end[4:1])
                       | kept({4{q.crc[7:0]}}, q.fecf_end[3:0])
      };

endmodule
