// Brings levels into a clock domain. Bits arrive independently, so a vector must change one bit at
// a time, or stand still while it is used. Constrain the path to `meta_q` with set_max_delay
// -datapath_only to the source's period.
module qt_sync #(
    parameter int unsigned Width = 1
) (
    input  logic             clk_i,
    input  logic [Width-1:0] level_i,
    output logic [Width-1:0] level_o
);

  (* ASYNC_REG = "TRUE" *) logic [Width-1:0] meta_q, level_q;

  always_ff @(posedge clk_i) begin
    meta_q  <= level_i;
    level_q <= meta_q;
  end

  assign level_o = level_q;

endmodule
