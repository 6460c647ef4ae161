// A register in a valid/ready stream, at full rate, with no path through it in either direction.
// A second register catches the entry that is under way when ready falls.
(* keep_hierarchy = "yes" *)
module qt_spill #(
    parameter type data_t = logic [7:0]
) (
    input logic clk_i,
    input logic rst_i,

    input  logic  valid_i,
    output logic  ready_o,
    input  data_t data_i,

    output logic  valid_o,
    input  logic  ready_i,
    output data_t data_o
);

  data_t spilled_q;

  always_ff @(posedge clk_i) begin
    if (!valid_o || ready_i) begin
      if (!ready_o) data_o <= spilled_q;
      else if (valid_i) data_o <= data_i;
      valid_o <= valid_i || !ready_o;
      ready_o <= 1'b1;
    end else if (valid_i) begin
      ready_o <= 1'b0;
    end
    if (valid_i && ready_o) spilled_q <= data_i;
    if (rst_i) begin
      {valid_o, ready_o} <= 2'b01;
      data_o <= '0;
      spilled_q <= '0;
    end
  end

endmodule
