// The top of a cipher module. Its name and ports are fixed: see fpga/rtl/qt_slot_pkg.sv.
module qt_cipher
  import qt_slot_pkg::*;
#(
  parameter logic [31:0] Identity = 32'd1
) (
  input  logic      clk_i,
  input  slot_req_t req_i,
  output slot_rsp_t rsp_o
);

  // Low for one cycle after a key. A cipher that expands its keys holds it low until it is done.
  logic key_ready_q;

  always_ff @(posedge clk_i) key_ready_q <= req_i.reset || !req_i.key.valid;

  assign rsp_o.identity  = Identity;
  assign rsp_o.key_ready = key_ready_q;

  for (genvar d = 0; d < 2; d++) begin : gen_direction
    qt_direction #(.Direction(direction_e'(d))) u_direction (
      .clk_i,
      .rst_i(req_i.reset),
      .key_i(req_i.key),
      .req_i(req_i.stream[d]),
      .rsp_o(rsp_o.stream[d])
    );
  end

endmodule
