// A reset for the first cycles, when every register holds anything, and at any later time.
module qt_proof_reset #(
    parameter int unsigned Cycles = 4
) (
    input  logic clk_i,
    input  logic reset_i,
    output logic rst_o
);

  logic [Cycles-1:0] running_q = '0;

  always_ff @(posedge clk_i) running_q <= reset_i ? '0 : Cycles'({running_q, 1'b1});

  assign rst_o = !running_q[Cycles-1];

endmodule
