// Runs the program: a signature, or an erasure, which also follows a reset.
//
// A number out of range changes no step. It changes the outcome, and withholds r and s.
module qt_ecdsa_sequencer
  import qt_ecdsa_pkg::*;
  import qt_ecdsa_program_pkg::*;
  import qt_ecdsa_regs_codes_pkg::*;
(
    input logic clk_i,
    input logic erase_i,
    input logic sign_i,  // only when not busy
    input logic complete_i,

    output logic     busy_o,
    output outcome_e outcome_o,
    output number_t  r_o,
    output number_t  s_o,

    output step_t   step_o,  // with its variables swapped as the ladder's bit says
    input  logic    done_i,
    input  number_t result_i,
    input  logic    in_range_i
);

  address_t address_q, next_q, loop_q;
  step_t fetched_q, coming_q;
  number_t scalar_q;
  logic [7:0] position_q;  // of the coming bit
  logic swaps_q, will_swap_q, coming_bit_q;

  wire repeats = step_o.effect == Again && position_q != '1;
  wire good = outcome_o == OutcomeNone;

  function automatic operand_e swapped(operand_e operand, logic swaps);
    return operand_e'(operand ^ 5'(swaps && operand <= Z1));
  endfunction

  always_ff @(posedge clk_i) begin
    // These have settled before the shortest step is done.
    next_q <= repeats ? loop_q : step_o.effect == Sweep ? SweepAt : address_q + 1'b1;
    fetched_q <= next_q < address_t'(Steps) ? Program[next_q] : Program[0];
    coming_bit_q <= scalar_q[position_q];
    will_swap_q <= step_o.effect == Loop || repeats ? coming_bit_q
                 : swaps_q && step_o.effect != Again;
    coming_q <= fetched_q;
    coming_q.result <= swapped(fetched_q.result, will_swap_q);
    coming_q.left <= swapped(fetched_q.left, will_swap_q);
    coming_q.right <= swapped(fetched_q.right, will_swap_q);

    if (done_i) begin
      {address_q, step_o, swaps_q} <= {next_q, coming_q, will_swap_q};
      case (step_o.effect)
        Scan: {scalar_q, position_q} <= {result_i, 8'd255};
        Loop: {loop_q, position_q} <= {next_q, 8'd254};
        Again: position_q <= position_q - 1'b1;
        KeyRange: if (!in_range_i) outcome_o <= OutcomeBadKey;
        NonceRange: if (!in_range_i && good) outcome_o <= OutcomeBadNonce;
        GiveR: if (good) r_o <= result_i;
        GiveS: if (good) {s_o, outcome_o} <= {result_i, OutcomeDone};
        Stop: busy_o <= 1'b0;
        default: ;
      endcase
    end

    if (sign_i) begin
      {busy_o, address_q, step_o} <= {complete_i, SignAt, Program[SignAt]};
      outcome_o <= complete_i ? OutcomeNone : OutcomeIncomplete;
    end
    if (erase_i) begin
      {busy_o, address_q, step_o, outcome_o} <= {1'b1, EraseAt, Program[EraseAt], OutcomeNone};
    end
    if (sign_i || erase_i) {r_o, s_o, scalar_q, swaps_q} <= '0;
  end

endmodule
