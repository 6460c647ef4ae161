// Remembers the order in which receive keys became live. A cell accepted under one retires all
// earlier ones, so nothing recorded under them can be replayed.
module qt_receive_order
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic [Numbers-1:0] live_i,
    input  key_use_t           accepted_i,
    output logic [Numbers-1:0] retire_o,    // the cycle after
    output key_use_t           receiving_o
);

  logic [Numbers-1:0] earlier_q[Numbers];

  always_ff @(posedge clk_i) begin
    for (int number = 0; number < Numbers; number++) begin
      earlier_q[number] <= live_i[number] ? earlier_q[number] & live_i : live_i;
    end
    retire_o <= accepted_i.valid ? earlier_q[accepted_i.number] : '0;
    if (accepted_i.valid) receiving_o <= accepted_i;
    else if (!live_i[receiving_o.number]) receiving_o.valid <= 1'b0;
    if (rst_i) {retire_o, receiving_o} <= '0;
  end

endmodule
