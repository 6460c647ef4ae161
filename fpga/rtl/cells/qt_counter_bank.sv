// 64-bit counters in LUT RAM, of which one a cycle can grow. They share one adder.
(* keep_hierarchy = "yes" *)
module qt_counter_bank #(
    parameter int unsigned Counters = 1  // up to 16
) (
    input logic clk_i,
    input logic rst_i,

    input logic        add_i,
    input logic [3:0]  index_i,
    input logic [31:0] amount_i,

    input  logic        read_i,
    input  logic [3:0]  read_index_i,  // past the last counter reads zero
    output logic [63:0] value_o        // the cycle after
);

  localparam int unsigned RowBits = Counters > 1 ? $clog2(Counters) : 1;

  logic [63:0] values_q[Counters];
  logic [15:0] written_q;  // a RAM has no reset: a counter that was never written is zero
  logic add_q;
  logic [3:0] index_q;
  logic [31:0] amount_q;

  function automatic logic [63:0] value(logic [3:0] index);
    return written_q[index] ? values_q[Counters > 1 ? RowBits'(index) : '0] : '0;
  endfunction

  always_ff @(posedge clk_i) begin
    add_q <= add_i;
    if (add_i) {index_q, amount_q} <= {index_i, amount_i};
    if (add_q) begin
      values_q[Counters > 1 ? RowBits'(index_q) : '0] <= value(index_q) + 64'(amount_q);
      written_q[index_q] <= 1'b1;
    end
    if (read_i) value_o <= value(read_index_i);
    if (rst_i) {add_q, written_q} <= '0;
  end

endmodule
