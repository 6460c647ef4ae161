// Takes one register access at a time to another clock, and its answer back.
//
// The two sides share no reset, and either clock may stop: the source has no reset at all, and a
// destination in reset answers with all ones. Data stands still while the other side samples it.
// It may be part of a key, so it does not stay.
module qt_bus_crossing
  import qt_board_pkg::*;
(
    input  logic        src_clk_i,
    output logic        idle_o,
    input  logic        start_i,  // only while idle
    input  access_t     access_i,
    output logic        done_o,
    output logic [31:0] data_o,

    input  logic        dst_clk_i,
    input  logic        dst_rst_i,
    output logic        start_o,
    output access_t     access_o,  // until done_i
    input  logic        done_i,
    input  logic [31:0] data_i
);

  // Each of these changes once for each access, in this order.
  logic asked_q, asked, seen_q, answered_q, answered, closed_q;
  access_t held_q, taken_q;
  logic [31:0] answer_q, result_q;

  qt_sync u_asked (.clk_i(dst_clk_i), .level_i(asked_q), .level_o(asked));
  qt_sync u_answered (.clk_i(src_clk_i), .level_i(answered_q), .level_o(answered));

  assign idle_o = asked_q == closed_q && !done_o;
  assign data_o = result_q;
  assign access_o = taken_q;

  always_ff @(posedge src_clk_i) begin
    closed_q <= answered;
    done_o <= answered != closed_q;
    if (answered != closed_q) {held_q, result_q} <= {access_t'('0), answer_q};
    if (start_i) {asked_q, held_q} <= {!asked_q, access_i};
  end

  always_ff @(posedge dst_clk_i) begin
    seen_q  <= asked;
    start_o <= asked != seen_q && !dst_rst_i;
    if (asked != seen_q) taken_q <= held_q;
    if (done_i || dst_rst_i) begin
      answered_q <= asked;
      answer_q <= dst_rst_i ? '1 : data_i;
      taken_q <= '0;
    end
  end

endmodule
