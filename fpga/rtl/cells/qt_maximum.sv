// The largest of several slowly changing values, found by looking at one a cycle.
module qt_maximum #(
    parameter int unsigned Inputs = 2,
    parameter int unsigned Width  = 8
) (
    input  logic             clk_i,
    input  logic             rst_i,
    input  logic [Width-1:0] values_i [Inputs],
    output logic [Width-1:0] maximum_o
);

  logic [$clog2(Inputs)-1:0] index_q;
  logic [Width-1:0] value_q, best_q;

  always_ff @(posedge clk_i) begin
    index_q <= 32'(index_q) == Inputs - 1 ? '0 : index_q + 1'b1;
    value_q <= values_i[index_q];
    if (index_q == '0 || value_q > best_q) best_q <= value_q;
    if (index_q == '0) maximum_o <= best_q;
    if (rst_i) {index_q, best_q} <= '0;
  end

endmodule
