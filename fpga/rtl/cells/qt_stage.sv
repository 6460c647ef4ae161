// One register in a valid/ready stream, at full rate. Ready passes through it unregistered.
module qt_stage #(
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

  assign ready_o = !valid_o || ready_i;

  always_ff @(posedge clk_i) begin
    if (valid_i && ready_o) data_o <= data_i;
    if (ready_o) valid_o <= valid_i;
    if (rst_i) begin
      valid_o <= 1'b0;
      data_o  <= '0;
    end
  end

endmodule
