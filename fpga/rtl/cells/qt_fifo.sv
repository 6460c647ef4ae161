// A plain FIFO: qt_commit_fifo with every entry committed as it is written.
module qt_fifo #(
    parameter type         data_t = logic [7:0],
    parameter int unsigned Depth  = 16,
    parameter bit          Erases = 1'b0
) (
    input  logic                   clk_i,
    input  logic                   rst_i,
    input  logic                   valid_i,
    output logic                   ready_o,
    input  data_t                  data_i,
    output logic                   valid_o,
    input  logic                   ready_i,
    output data_t                  data_o,
    output logic [$clog2(Depth):0] level_o
);

  qt_commit_fifo #(.data_t(data_t), .Depth(Depth), .Erases(Erases)) u_fifo (
      .commit_i (1'b1),
      .discard_i(1'b0),
      .*
  );

endmodule
