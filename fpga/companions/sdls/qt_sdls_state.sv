// A block's control state. Triplicated, an upset is outvoted at once and gone a cycle later, since
// all copies take their next value from the vote.
module qt_sdls_state #(
    parameter type state_t = logic,
    parameter bit  Triplicated = 0
) (
    input  logic   clk_i,
    input  state_t next_i,
    output state_t state_o
);

  if (Triplicated) begin : gen_three
    logic [$bits(state_t)-1:0] a, b, c;

    qt_sdls_copy #($bits(state_t)) u_a (.clk_i, .next_i, .value_o(a));
    qt_sdls_copy #($bits(state_t)) u_b (.clk_i, .next_i, .value_o(b));
    qt_sdls_copy #($bits(state_t)) u_c (.clk_i, .next_i, .value_o(c));

    assign state_o = a & b | c & (a | b);
  end else begin : gen_one
    always_ff @(posedge clk_i) state_o <= next_i;
  end

endmodule
