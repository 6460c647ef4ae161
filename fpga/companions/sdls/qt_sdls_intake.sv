// Takes a frame into the buffer, and notes its size, its first bytes and whether its FECF is good.
module qt_sdls_intake
  import qt_companion_pkg::*;
  import qt_gcm_pkg::swap_word;
  import qt_sdls_pkg::*;
  import qt_sdls_frame_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,
    input logic enable_i,

    input  stream_t in_i,
    output logic    ready_o,

    output logic [3:0] write_o,  // in_i's bytes, at frame_o.bytes
    output logic       half_o,   // of the buffer; frames take turns

    output logic   full_o,
    output frame_t frame_o,
    input  logic   release_i
);

  typedef struct packed {
    logic        full;
    logic        half;
    logic [15:0] crc;
    frame_t      frame;
  } state_t;

  state_t d, q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  wire [5:0] unused = in_i.user[7:2];
  wire takes = in_i.valid && ready_o;
  wire [2:0] bytes = bytes_of(in_i.last, in_i.keep);

  assign ready_o = enable_i && !q.full;
  assign write_o = takes ? keep_of(bytes) : '0;
  assign {full_o, half_o, frame_o} = {q.full, q.half, q.frame};

  always_comb begin
    d = q;
    d.frame.good_fecf = q.crc == '0;
    if (takes) begin
      {d.full, d.crc} = {in_i.last, add_to_crc(q.crc, in_i.data, write_o)};
      {d.frame.receives, d.frame.telemetry} = {in_i.user[UserDecrypts], in_i.user[UserTelemetry]};
      if (q.frame.bytes == 0) d.frame.start[63:32] = swap_word(in_i.data);
      if (q.frame.bytes == 4) d.frame.start[31:0] = swap_word(in_i.data);
      if (q.frame.bytes <= length_t'(MaxFrameBytes)) d.frame.bytes += length_t'(bytes);
    end
    if (release_i || rst_i) begin
      {d.full, d.half, d.frame.bytes, d.crc} = {1'b0, !q.half && !rst_i, 12'd0, 16'hffff};
    end
  end

endmodule
