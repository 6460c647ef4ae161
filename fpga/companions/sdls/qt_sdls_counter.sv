// Walks an IV or a sequence number from its lowest byte, one byte each step.
//
// A receiver takes the value that is nearest to the one it expects and has the frame's low bytes.
// So a late frame still gets the IV that it was sent with, and is told from a forged one.
module qt_sdls_counter
  import qt_sdls_regs_codes_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,

    input logic       step_i,
    input logic       first_i,
    input logic       receives_i,
    input logic       in_field_i,  // the frame carries this byte
    input logic [7:0] expected_i,
    input logic [7:0] field_i,
    input logic [7:0] window_i,

    output logic [7:0] value_o,
    output logic [7:0] successor_o,  // of the value plus one
    output verdict_e   verdict_o     // after the last step
);

  typedef struct packed {
    logic borrow;    // in field - expected
    logic negative;  // that difference's top bit
    logic extended;  // there are bytes beyond the field
    logic adjusts;   // they still take a carry, or a borrow if the difference is negative
    logic within_window;
    logic all_ones;
  } state_t;

  state_t d, q, so_far;
  logic [7:0] distance;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(step_i ? d : q), .state_o(q));

  assign so_far = first_i ? '{all_ones: 1'b1, default: 1'b0} : q;

  always_comb begin
    d = so_far;
    {value_o, distance} = {expected_i, 8'd0};
    if (receives_i && in_field_i) begin
      value_o = field_i;
      {d.borrow, distance} = 9'(field_i) - 9'(expected_i) - 9'(so_far.borrow);
      {d.negative, d.adjusts} = {distance[7], d.borrow != distance[7]};
    end else if (receives_i) begin
      if (so_far.adjusts) value_o = expected_i + (so_far.negative ? 8'hff : 8'h01);
      d.adjusts = so_far.adjusts && expected_i == (so_far.negative ? 8'h00 : 8'hff);
      d.extended = 1'b1;
    end
    d.within_window = {distance, 1'b0} < {window_i, so_far.within_window};
    d.all_ones = so_far.all_ones && &value_o;
    successor_o = value_o + 8'(so_far.all_ones);
  end

  // A carry out of the top byte would be a counter that has wrapped.
  wire behind = q.extended ? q.negative || q.adjusts : q.borrow;

  assign verdict_o = behind ? VerdictReplayed
                   : receives_i && !q.within_window ? VerdictOutOfWindow
                   : q.all_ones ? VerdictExhausted : VerdictOk;

endmodule
