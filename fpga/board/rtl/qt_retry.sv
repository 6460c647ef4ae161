// Asks for a reset of one millisecond, for as long as something stays down: twice a second.
module qt_retry (
    input  logic clk_i,
    input  logic tick_i,
    input  logic down_i,
    output logic reset_o
);

  localparam int unsigned PatienceTicks = 500;

  logic [$clog2(PatienceTicks+1)-1:0] ticks_q;

  always_ff @(posedge clk_i) begin
    reset_o <= 32'(ticks_q) == PatienceTicks;
    if (tick_i) ticks_q <= reset_o ? '0 : ticks_q + 1'b1;
    if (!down_i) ticks_q <= '0;
  end

endmodule
