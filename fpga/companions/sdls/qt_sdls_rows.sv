// LUT RAM that is read within the cycle, or a register if it has one row. Mapped by itself, it
// cannot be merged with its twins.
(* keep_hierarchy = "yes" *)
module qt_sdls_rows #(
    parameter  int  Width = 32,
    parameter  int  Depth = 1,
    localparam type row_t = logic [(Depth > 1 ? $clog2(Depth) : 1)-1:0]
) (
    input  logic             clk_i,
    input  logic             write_i,
    input  row_t             write_row_i,
    input  logic [Width-1:0] data_i,
    input  row_t             read_row_i,
    output logic [Width-1:0] data_o
);

  logic [Width-1:0] rows_q[Depth];

  always_ff @(posedge clk_i) if (write_i) rows_q[Depth > 1 ? write_row_i : '0] <= data_i;

  assign data_o = rows_q[Depth > 1 ? read_row_i : '0];

endmodule
