// A memory in one copy, or in three that vote on each read. Each copy has a write of its own.
module qt_sdls_store #(
    parameter  int  Width  = 32,
    parameter  int  Depth  = 1,
    parameter  int  Copies = 1,
    localparam type row_t  = logic [(Depth > 1 ? $clog2(Depth) : 1)-1:0]
) (
    input  logic              clk_i,
    input  logic [Copies-1:0] write_i,
    input  row_t              write_row_i,
    input  logic [Width-1:0]  data_i,
    input  row_t              read_row_i,
    output logic [Width-1:0]  data_o
);

  logic [Width-1:0] copies[Copies];

  for (genvar n = 0; n < Copies; n++) begin : gen_copy
    qt_sdls_rows #(Width, Depth) u_rows (.write_i(write_i[n]), .data_o(copies[n]), .*);
  end

  if (Copies == 3) begin : gen_vote
    assign data_o = copies[0] & copies[1] | copies[2] & (copies[0] | copies[1]);
  end else if (Copies == 1) begin : gen_one
    assign data_o = copies[0];
  end else begin : gen_bad_copies
    $error("Copies must be 1 or 3");
  end

endmodule
