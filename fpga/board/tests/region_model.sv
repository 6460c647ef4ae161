// A partition that holds the module under test, under whatever identity was last loaded. Until the
// bench says that it has started up, its outputs are noise.
/* verilator lint_off DECLFILENAME */
module qt_region
  import qt_slot_pkg::*;
(
    input  logic      clk_i,
    input  slot_req_t req_i,
    output slot_rsp_t rsp_o
);

  /* verilator lint_off UNDRIVEN */
  logic [31:0] identity;
  /* verilator lint_on UNDRIVEN */
  slot_rsp_t response, noise_q;

  qt_cipher #(.Identity(32'hFFFF_FFFF)) u_cipher (.clk_i, .req_i, .rsp_o(response));

  always_ff @(posedge clk_i) begin
    if (identity == '0) noise_q <= {noise_q[$bits(slot_rsp_t)-33:0], $urandom};
  end

  always_comb begin
    rsp_o = identity == '0 ? noise_q : response;
    rsp_o.identity &= identity;
  end

endmodule
