// Which key the sender uses, and its packet number.
//
// A PN never repeats under a key: it restarts only when the sender moves to another live key, and
// the sender never leaves a key without retiring it.
module qt_send_key
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter logic [31:0] LastPn = '1
) (
    input logic clk_i,
    input logic rst_i,
    input logic tick_i,

    input  logic        request_i,
    input  number_t     number_i,
    input  logic [31:0] lifetime_ticks_i,
    output logic        allowed_o,

    input  logic [Numbers-1:0] live_i,
    output logic [Numbers-1:0] retire_o,

    input  logic        opens_i,
    input  logic        between_frames_i,
    output send_key_t   key_o,
    output logic [31:0] cells_sent_o
);

  logic active_q, pending_q, switched_q, spent_q, lasts_q, at_last_pn_q;
  number_t number_q, next_number_q;
  logic [31:0] pn_q, ticks_q, next_ticks_q;
  logic switches, stops;

  assign allowed_o = live_i[number_i] && lasts_q && !pending_q && !(active_q && number_i == number_q)
      && !retire_o[number_i];
  assign switches = pending_q && between_frames_i;
  assign stops = active_q && (spent_q || !live_i[number_q]);

  assign key_o = '{
          sending: active_q,
          switch_pending: pending_q,
          switched: switched_q,
          next: '{number: number_q, pn: pn_q}
      };

  always_ff @(posedge clk_i) begin
    switched_q <= 1'b0;
    lasts_q <= lifetime_ticks_i != '0;
    // Cells open at least three cycles apart, which is time enough to stop after the last PN.
    at_last_pn_q <= pn_q == LastPn;
    retire_o <= Numbers'(active_q && (switches || stops)) << number_q;
    if (tick_i && ticks_q != '0) ticks_q <= ticks_q - 1'b1;
    if (opens_i) begin
      cells_sent_o <= pn_q;
      pn_q <= pn_q + 1'b1;
    end
    if (ticks_q == '0 || (opens_i && at_last_pn_q)) spent_q <= 1'b1;
    if (stops) active_q <= 1'b0;

    if (request_i && allowed_o) begin
      pending_q <= 1'b1;
      next_number_q <= number_i;
      next_ticks_q <= lifetime_ticks_i;
    end
    if (switches) begin
      active_q <= live_i[next_number_q];
      {pending_q, switched_q} <= 2'b01;
      number_q <= next_number_q;
      pn_q <= 32'd1;
      cells_sent_o <= '0;
      ticks_q <= next_ticks_q;
      {spent_q, at_last_pn_q} <= '0;
    end
    if (rst_i) {active_q, pending_q, switched_q, number_q, pn_q, cells_sent_o, retire_o} <= '0;
  end

endmodule
