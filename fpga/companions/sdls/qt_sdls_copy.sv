// One copy of a triplicated register. Mapped by itself, it cannot be merged with its twins.
(* keep_hierarchy = "yes" *)
module qt_sdls_copy #(
    parameter int Width = 1
) (
    input  logic             clk_i,
    input  logic [Width-1:0] next_i,
    output logic [Width-1:0] value_o
);

  logic [Width-1:0] copy_q;

  always_ff @(posedge clk_i) copy_q <= next_i;

  assign value_o = copy_q;

endmodule
