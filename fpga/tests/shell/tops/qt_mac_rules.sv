// Ends the simulation if a stream to a MAC has a gap within a frame.
module qt_mac_rules (
    input logic clk_i,
    input logic rst_i,
    input logic valid_i,
    input logic last_i,
    input logic ready_i
);

  bit owed_q, was_reset_q;  // as bits, they start at zero

  always @(posedge clk_i) begin
    if (owed_q && !valid_i && !rst_i) $fatal(1, "a gap within a frame");
    was_reset_q <= was_reset_q || rst_i;
    owed_q <= was_reset_q && !rst_i && valid_i && !(last_i && ready_i);
  end

endmodule
