// The conformance bench's top. A clock cycle costs it one write and one read, which is what keeps
// it quick: each change of stimulus_i's top bit applies the request and gives one clock pulse.
module qt_conformance
  import qt_slot_pkg::*;
#(
  parameter logic [31:0] Identity = 32'd1
) (
  input  logic [$bits(slot_req_t):0] stimulus_i,
  output logic [$bits(slot_rsp_t):0] response_o   // the top bit: rsp followed req within a cycle
);

  slot_req_t req;
  slot_rsp_t rsp, settled_q;
  logic tick, clk, combinational_q;
  logic tick_q = 1'b0;

  assign {tick, req} = stimulus_i;
  assign clk = tick != tick_q;

  always @(posedge clk) begin
    tick_q          <= tick;
    combinational_q <= rsp != settled_q;
  end

  always @(negedge clk) settled_q <= rsp;

  assign response_o = {combinational_q, rsp};

  qt_bench_state state ();

  qt_cipher #(.Identity(Identity)) u_cipher (.clk_i(clk), .req_i(req), .rsp_o(rsp));

endmodule
