// A RAM with one write port and one registered read port, each on its own clock. The caller does
// not read a row while writing it.
(* keep_hierarchy = "yes" *)
module qt_ram #(
    parameter type         data_t = logic [7:0],
    parameter int unsigned Depth  = 16,
    parameter bit          Erases = 1'b0  // otherwise erase_i and clear_i are ignored
) (
    input logic                     write_clk_i,
    input logic                     write_i,
    input logic [$clog2(Depth)-1:0] write_row_i,
    input data_t                    data_i,
    input logic                     erase_i,  // writes data_i over each row in turn

    input  logic                     read_clk_i,
    input  logic                     read_i,
    input  logic [$clog2(Depth)-1:0] read_row_i,
    input  logic                     clear_i,  // of data_o
    output data_t                    data_o
);

  (* no_rw_check *) logic [$bits(data_t)-1:0] rows_q[Depth];
  logic [$clog2(Depth)-1:0] erased_row_q;  // any start will do

  wire erase = Erases && erase_i;

  always_ff @(posedge write_clk_i) begin
    if (erase) erased_row_q <= erased_row_q + 1'b1;
    if (write_i || erase) rows_q[erase ? erased_row_q : write_row_i] <= data_i;
  end

  always_ff @(posedge read_clk_i) begin
    if (Erases && clear_i) data_o <= '0;
    else if (read_i) data_o <= rows_q[read_row_i];
  end

endmodule
