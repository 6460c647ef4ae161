// For diagnosis: passes the payload unchanged and gives a zero tag. It protects nothing.
module qt_cipher
  import qt_slot_pkg::*;
#(
  parameter logic [31:0] Identity = 32'd1
) (
  input  logic      clk_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  slot_req_t req_i,  // keys and nonces play no part
  /* verilator lint_on UNUSEDSIGNAL */
  output slot_rsp_t rsp_o
);

  logic key_ready_q;

  always_ff @(posedge clk_i) key_ready_q <= req_i.reset || !req_i.key.valid;

  assign rsp_o.identity  = Identity;
  assign rsp_o.key_ready = key_ready_q;

  for (genvar d = 0; d < 2; d++) begin : gen_direction
    beat_t beat, beat_q;
    logic  ready_q;

    assign beat = req_i.stream[d].beat;

    always_ff @(posedge clk_i) begin
      ready_q      <= !req_i.stream[d].pause;
      beat_q.valid <= !req_i.reset && ready_q && beat.valid && beat.kind != Header;
      beat_q.kind  <= beat.kind;
      beat_q.bytes <= beat.bytes;
      beat_q.data  <= beat.kind == Payload ? beat.data : '0;
    end

    assign rsp_o.stream[d] = '{ready: ready_q, beat: beat_q};
  end

endmodule
