// Tracks how much of the cells already closed the line has still to send.
module qt_line_credit
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input logic        closed_i,
    input cell_words_t payload_words_i,

    output logic line_free_o,  // a cell closed now reaches the line as the last one leaves it
    output logic may_open_o    // less than a full cell is waiting
);

  // 100 Gb/s is exactly 320/33 words per cycle of 322.265625 MHz, so debt is in 1/33 words.
  localparam int unsigned PerWord = 33;
  localparam int unsigned PerCycle = 320;
  localparam int unsigned OverheadWords = HeaderWords + TagWords + FcsWords + PreambleAndGapWords;
  // Closing takes a few cycles. Deciding that much early keeps the line from idling meanwhile.
  localparam int unsigned LeadCycles = 6;

  logic [17:0] debt_q, cost_q, words;
  logic [$clog2(qt_slot_pkg::CellIntervalCycles)-1:0] interval_q;

  assign words = 18'(payload_words_i);

  always_ff @(posedge clk_i) begin
    // Times 33 as a shift and a sum, which would otherwise take a DSP.
    cost_q <= closed_i ? 18'(PerWord * OverheadWords) + words + (words << 5) : '0;
    debt_q <= (32'(debt_q) > PerCycle ? debt_q - 18'(PerCycle) : '0) + cost_q;
    if (closed_i) interval_q <= '1;
    else if (interval_q != '0) interval_q <= interval_q - 1'b1;
    line_free_o <= !closed_i && interval_q == '0 && 32'(debt_q) <= LeadCycles * PerCycle;
    may_open_o <= 32'(debt_q) <= PerWord * (MaxCellBytes / 4 + PreambleAndGapWords)
        + LeadCycles * PerCycle;
    if (rst_i) {debt_q, cost_q, interval_q} <= '0;
  end

endmodule
