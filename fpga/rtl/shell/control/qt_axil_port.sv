// An AXI4-Lite slave that makes one registered request at a time. PeakRDL's own decodes the address
// in the cycle that chooses between reads and writes, which is too slow for the core's clock.
module qt_axil_port #(
    // Structs with the members of qt_shell_pkg's, and the type of their addresses.
    parameter type axil_req_t = logic,
    parameter type axil_rsp_t = logic,
    parameter type register_address_t = logic
) (
    input logic clk_i,
    input logic rst_i,

    input  axil_req_t axil_i,
    output axil_rsp_t axil_o,

    output logic              request_o,  // one cycle; the rest stays until the answer
    output logic              writes_o,
    output register_address_t address_o,
    output logic [31:0]       data_o,
    input  logic              written_i,
    input  logic              read_i,
    input  logic [31:0]       data_i
);

  logic aw_held_q, w_held_q, ar_held_q, busy_q, written_q, bvalid_q, rvalid_q;
  register_address_t awaddr_q, araddr_q;
  logic [31:0] rdata_q;
  logic can_write, can_read;

  assign can_write = (aw_held_q || axil_i.awvalid) && (w_held_q || axil_i.wvalid);
  assign can_read = ar_held_q || axil_i.arvalid;

  assign axil_o = '{
          awready: !aw_held_q,
          wready: !w_held_q,
          bvalid: bvalid_q,
          bresp: '0,
          arready: !ar_held_q,
          rvalid: rvalid_q,
          rdata: rdata_q,
          rresp: '0
      };

  always_ff @(posedge clk_i) begin
    if (axil_i.awvalid && !aw_held_q) {aw_held_q, awaddr_q} <= {1'b1, axil_i.awaddr};
    if (axil_i.wvalid && !w_held_q) {w_held_q, data_o} <= {1'b1, axil_i.wdata};
    if (axil_i.arvalid && !ar_held_q) {ar_held_q, araddr_q} <= {1'b1, axil_i.araddr};

    request_o <= !busy_q && (can_write || can_read);
    if (!busy_q && (can_write || can_read)) begin : issue
      logic writes;
      writes = can_write && !(can_read && writes_o);  // they take turns
      {busy_q, writes_o} <= {1'b1, writes};
      if (writes) address_o <= aw_held_q ? awaddr_q : axil_i.awaddr;
      else address_o <= ar_held_q ? araddr_q : axil_i.araddr;
    end

    written_q <= written_i;
    // The word may be part of a key, so it does not stay.
    if (written_q) {bvalid_q, aw_held_q, w_held_q, data_o} <= {1'b1, 34'b0};
    if (read_i) {rvalid_q, ar_held_q, rdata_q} <= {2'b10, data_i};
    if (bvalid_q && axil_i.bready) {bvalid_q, busy_q} <= '0;
    if (rvalid_q && axil_i.rready) {rvalid_q, busy_q} <= '0;
    if (rst_i) begin
      {aw_held_q, w_held_q, ar_held_q, busy_q, written_q, bvalid_q, rvalid_q, request_o} <= '0;
    end
  end

endmodule
