// Ascon-AEAD128, both directions. It uses a key as it comes, with no expansion.
module qt_cipher
  import qt_slot_pkg::*;
#(
  parameter logic [31:0] Identity = 32'd1
) (
  input  logic      clk_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  slot_req_t req_i,  // there is one variant, with a 16-byte key
  /* verilator lint_on UNUSEDSIGNAL */
  output slot_rsp_t rsp_o
);

  logic key_ready_q;

  always_ff @(posedge clk_i) key_ready_q <= req_i.reset || !req_i.key.valid;

  assign rsp_o.identity  = Identity;
  assign rsp_o.key_ready = key_ready_q;

  for (genvar d = 0; d < 2; d++) begin : gen_direction
    qt_ascon_stream #(.Direction(direction_e'(d))) u_stream (
      .clk_i,
      .rst_i       (req_i.reset),
      .key_write_i (req_i.key.valid && req_i.key.direction == direction_e'(d)),
      .key_number_i(req_i.key.number),
      .key_i       (req_i.key.key[127:0]),
      .req_i       (req_i.stream[d]),
      .rsp_o       (rsp_o.stream[d])
    );
  end

endmodule
