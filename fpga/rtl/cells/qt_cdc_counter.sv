// A wrapping counter that another clock domain can read, late but never ahead, by Gray code.
// Both domains must be in reset together for four cycles of the slower clock.
module qt_cdc_counter #(
    parameter int unsigned Width = 4
) (
    input  logic             src_clk_i,
    input  logic             src_rst_i,
    input  logic             increment_i,
    output logic [Width-1:0] src_count_o,

    input  logic             dst_clk_i,
    output logic [Width-1:0] dst_count_o
);

  logic [Width-1:0] next, gray_q, dst_gray;

  assign next = src_count_o + 1'b1;

  always_ff @(posedge src_clk_i) begin
    if (src_rst_i) begin
      src_count_o <= '0;
      gray_q <= '0;
    end else if (increment_i) begin
      src_count_o <= next;
      gray_q <= next ^ (next >> 1);
    end
  end

  qt_sync #(.Width(Width)) u_sync (.clk_i(dst_clk_i), .level_i(gray_q), .level_o(dst_gray));

  always_ff @(posedge dst_clk_i) begin : decode
    logic [Width-1:0] binary;
    binary = dst_gray;
    for (int shift = 1; shift < Width; shift *= 2) binary ^= binary >> shift;
    dst_count_o <= binary;
  end

endmodule
