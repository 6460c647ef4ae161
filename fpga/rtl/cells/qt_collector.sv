// Merges streams into one that has no back-pressure, one entry a cycle. It works in rounds, so no
// input starves: a round serves all that wait when it begins, but the one being served then.
module qt_collector #(
    parameter type         data_t = logic [7:0],
    parameter int unsigned Inputs = 2
) (
    input logic clk_i,
    input logic rst_i,

    input  logic [Inputs-1:0] valid_i,
    output logic [Inputs-1:0] ready_o,
    input  data_t             data_i [Inputs],

    output logic                      valid_o,
    output logic [$clog2(Inputs)-1:0] index_o,
    output data_t                     data_o
);

  logic [Inputs-1:0] round_q, candidates, lowest;

  assign candidates = |round_q ? round_q : valid_i & ~ready_o;
  assign lowest = candidates & -candidates;

  always_ff @(posedge clk_i) begin
    ready_o <= lowest;
    round_q <= candidates & ~lowest;
    valid_o <= |ready_o;
    if (|ready_o) begin : pick
      logic [$clog2(Inputs)-1:0] index;
      index = '0;
      for (int i = 0; i < Inputs; i++) if (ready_o[i]) index |= $clog2(Inputs)'(i);
      index_o <= index;
      data_o  <= data_i[index];
    end
    if (rst_i) {ready_o, round_q, valid_o} <= '0;
  end

endmodule
