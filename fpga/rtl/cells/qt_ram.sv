// A RAM with one write port and one registered read port, each on its own clock. The caller does
// not read a row while writing it.
module qt_ram #(
    parameter type         data_t = logic [7:0],
    parameter int unsigned Depth  = 16
) (
    input logic                     write_clk_i,
    input logic                     write_i,
    input logic [$clog2(Depth)-1:0] write_row_i,
    input data_t                    data_i,

    input  logic                     read_clk_i,
    input  logic                     read_i,
    input  logic [$clog2(Depth)-1:0] read_row_i,
    output data_t                    data_o
);

  (* no_rw_check *) logic [$bits(data_t)-1:0] rows_q[Depth];

  always_ff @(posedge write_clk_i) if (write_i) rows_q[write_row_i] <= data_i;

  always_ff @(posedge read_clk_i) if (read_i) data_o <= rows_q[read_row_i];

endmodule
