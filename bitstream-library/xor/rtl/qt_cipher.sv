// For diagnosis: repeats the 32-byte key over the payload and gives a zero tag. It shows that both
// ends hold the same key, and protects nothing.
module qt_cipher
  import qt_slot_pkg::*;
#(
  parameter logic [31:0] Identity = 32'd1
) (
  input  logic      clk_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  slot_req_t req_i,  // variants and nonces play no part
  /* verilator lint_on UNUSEDSIGNAL */
  output slot_rsp_t rsp_o
);

  logic key_ready_q;

  always_ff @(posedge clk_i) key_ready_q <= req_i.reset || !req_i.key.valid;

  assign rsp_o.identity  = Identity;
  assign rsp_o.key_ready = key_ready_q;

  for (genvar d = 0; d < 2; d++) begin : gen_direction
    logic [255:0] keys_q[4];
    logic [1:0]   number_q;
    beat_t beat, beat_q;
    logic ready_q, take;

    assign beat = req_i.stream[d].beat;
    assign take = ready_q && beat.valid;

    always_ff @(posedge clk_i) begin
      if (req_i.key.valid && req_i.key.direction == direction_e'(d)) begin
        keys_q[req_i.key.number] <= req_i.key.key;
      end
      if (take && beat.kind == Header) number_q <= req_i.stream[d].number;

      ready_q      <= !req_i.stream[d].pause;
      beat_q.valid <= !req_i.reset && take && beat.kind != Header;
      beat_q.kind  <= beat.kind;
      beat_q.bytes <= beat.bytes;
      beat_q.data  <= take && beat.kind == Payload ? beat.data ^ {2{keys_q[number_q]}} : '0;
    end

    assign rsp_o.stream[d] = '{ready: ready_q, beat: beat_q};
  end

endmodule
