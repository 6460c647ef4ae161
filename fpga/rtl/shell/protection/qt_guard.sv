// Erases everything secret: on command, on an upset, and after a reset that found keys.
//
// halt_o resets the keys and the paths that clear text takes, at once. wipe_o follows once the
// clients' clocks have seen that, and overwrites the buffers and the modules. After an upset, both
// last until software has acknowledged it.
module qt_guard
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input logic key_word_i,
    input logic zeroize_i,
    input logic acknowledge_i,
    input logic upset_i,
    input logic modules_busy_i,

    output guard_t guard_o,
    output logic   scrub_o
);

  // The erasure outlasts the dropping of ten full ingress buffers, a row a cycle.
  localparam int unsigned EraseBits = $clog2(qt_line_pkg::Ports * IngressRows);
  localparam int unsigned MarginBits = 6;  // before the wipe, and for the modules' reset after it
  localparam int unsigned ScrubBits = 18;  // 0.8 ms

  // Only configuring the device or a whole erasure clears it. A reset does not.
  /* verilator lint_off PROCASSINIT */
  logic dirty_q = 1'b0;
  /* verilator lint_on PROCASSINIT */
  logic halt_q, wipe_q, closed_q, upset_q, erased, waits;
  logic [EraseBits:0] timer_q;
  logic [ScrubBits-1:0] scrub_timer_q;

  assign erased = timer_q[EraseBits];
  assign waits = modules_busy_i && &timer_q[EraseBits-1:MarginBits];

  always_ff @(posedge clk_i) begin
    halt_q <= zeroize_i || upset_i || upset_q || (halt_q && !erased);
    if (!halt_q) timer_q <= '0;
    else if (!erased && !waits) timer_q <= timer_q + 1'b1;
    wipe_q <= halt_q && (wipe_q || timer_q[MarginBits]);
    upset_q <= upset_i || (upset_q && !(acknowledge_i && erased));
    if (wipe_q) closed_q <= 1'b1;
    if (key_word_i && !halt_q && !rst_i) {dirty_q, closed_q} <= 2'b10;
    if (halt_q && erased && !rst_i) dirty_q <= 1'b0;

    scrub_timer_q <= scrub_timer_q + 1'b1;
    scrub_o <= &scrub_timer_q;
    if (rst_i) begin
      halt_q <= 1'b1;
      {wipe_q, closed_q, upset_q, scrub_timer_q} <= '0;
      timer_q <= {!dirty_q, EraseBits'(0)};
    end
  end

  assign guard_o = '{
          halt: halt_q,
          wipe: wipe_q,
          closed: closed_q,
          erasing: halt_q && !erased,
          upset: upset_q
      };

endmodule
