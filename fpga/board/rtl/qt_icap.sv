// Takes the shell's image stream to ICAPE3, and judges the load.
//
// A load is a clearing bitstream and then a partial one. It has landed when PRDONE rises, which is
// noted here and not by the driver, as the driver may die at any moment. Only power-on resets that.
module qt_icap
  import qt_shell_pkg::*;
  import qt_board_pkg::*;
#(
    // For start-up after the last word. The driver waits some forty times as long.
    parameter int unsigned PatienceCycles = 65_536
) (
    input  logic        core_clk_i,
    input  logic        core_rst_i,
    input  config_req_t config_i,
    output config_rsp_t config_o,

    input  logic             clk_i,
    input  logic             rst_i,
    input  logic             running_i,  // low from before core_rst_i until after it
    output icap_req_t        icap_o,
    input  icap_rsp_t        icap_i,
    output logic [Slots-1:0] sides_o     // changes with each load that lands
);

  localparam logic [31:0] NoOperation = 32'h0000_0020;  // in the stream's byte order
  localparam int unsigned AbortCycles = 8;
  localparam int unsigned SettleCycles = 64;  // for an error in the last words to show

  config_req_t step;
  logic done_q, error_q, was_done_q, was_error_q;
  logic stepping, ready, takes, verdict_q, has_verdict, succeeded;
  logic loading_q, slot_q, failed_q, landed_q, judging_q, clean_q, good_q;
  logic [AbortCycles-1:0] abort_q;  // one bit, which walks
  logic [$clog2(PatienceCycles):0] waited_q;
  logic [1:0] unused_ready;

  // Words come from register writes, far slower than the port takes them, so this does not fill.
  qt_cdc_fifo #(.data_t(config_req_t), .Depth(16)) u_steps (
      .src_clk_i(core_clk_i),
      .src_rst_i(core_rst_i),
      .valid_i  (config_i.start || config_i.valid || config_i.finish),
      .ready_o  (unused_ready[0]),
      .data_i   (config_i),
      .dst_clk_i(clk_i),
      .dst_rst_i(!running_i),
      .valid_o  (stepping),
      .ready_i  (ready),
      .data_o   (step)
  );

  // The port takes a file's first byte in its top bits, and each byte's lowest bit first.
  function automatic logic [31:0] mirrored(logic [31:0] word);
    return {<<{word}};
  endfunction

  assign ready = abort_q == '0;
  assign takes = stepping && ready && running_i;

  always_ff @(posedge clk_i) begin
    {was_done_q, was_error_q, done_q, error_q} <= {done_q, error_q, icap_i.prdone, icap_i.prerror};
    verdict_q <= 1'b0;
    abort_q <= abort_q << 1;

    // Turning to read while selected makes the port drop the packet that it was left in.
    icap_o.csib  <= abort_q[AbortCycles-3:0] == '0;
    icap_o.rdwrb <= abort_q[AbortCycles-2:1] != '0;
    icap_o.i     <= mirrored(ready ? step.data : NoOperation);
    if (takes && step.valid && !failed_q) icap_o.csib <= 1'b0;

    // PRERROR stays high from a failed load until the next one resets it, so its edge counts.
    if (error_q && !was_error_q) failed_q <= 1'b1;
    if (!icap_o.csib && !icap_i.avail) failed_q <= 1'b1;  // JTAG has taken the port
    if (loading_q && !failed_q && !landed_q && done_q && !was_done_q && !error_q) begin
      landed_q <= 1'b1;
      sides_o[slot_q] <= !sides_o[slot_q];
    end

    waited_q <= judging_q ? waited_q + 1'b1 : '0;
    if (judging_q && 32'(waited_q) >= SettleCycles) begin : judge
      logic good;
      good = landed_q && done_q && !failed_q;
      if (good || failed_q || waited_q[$clog2(PatienceCycles)]) begin
        {verdict_q, good_q, clean_q, judging_q, loading_q} <= {1'b1, good, good, 2'b00};
      end
    end

    if (takes && step.finish) judging_q <= 1'b1;
    if (takes && step.start) begin
      {loading_q, slot_q} <= {1'b1, step.slot};
      {failed_q, landed_q, judging_q, clean_q, verdict_q} <= '0;
      abort_q <= AbortCycles'(!clean_q);
    end
    if (rst_i) begin
      {loading_q, judging_q, abort_q, sides_o} <= '0;
      {clean_q, icap_o.csib} <= '1;
    end
  end

  qt_cdc_fifo #(.data_t(logic), .Depth(2)) u_verdicts (
      .src_clk_i(clk_i),
      .src_rst_i(!running_i),
      .valid_i  (verdict_q),
      .ready_o  (unused_ready[1]),
      .data_i   (good_q),
      .dst_clk_i(core_clk_i),
      .dst_rst_i(core_rst_i),
      .valid_o  (has_verdict),
      .ready_i  (1'b1),
      .data_o   (succeeded)
  );

  always_ff @(posedge core_clk_i) begin
    config_o <= '{done: has_verdict && succeeded, error: has_verdict && !succeeded};
  end

endmodule
