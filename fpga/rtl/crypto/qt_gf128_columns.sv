// The multiplier's long multiplication: the column sums of four products, one step later.
(* keep_hierarchy = "yes" *)
module qt_gf128_columns
  import qt_gf128_pkg::*;
(
  input  logic    clk_i,
  input  logic    step_i,
  input  logic    clear_i,
  input  spread_t left_i   [Products],
  input  spread_t right_i  [Products],
  output digit_t  columns_o[Columns]
);

  digit_t triple_sums[Triples];
  digit_t six_sums[Sixes];

  qt_gf128_triples u_triples (.valid_i(step_i), .left_i, .right_i, .triples_o(triple_sums));
  qt_gf128_sixes u_sixes (.valid_i(step_i), .triples_i(triple_sums), .sixes_o(six_sums));

  for (genvar column = 0; column < Columns; column++) begin : gen_column
    localparam int TripleCount = triples(column);
    localparam int SixCount = sixes(column);
    localparam int FirstTriple = triples_before(column);
    localparam int FirstSix = sixes_before(column);

    always_ff @(posedge clk_i) begin
      if (clear_i) begin
        columns_o[column] <= '0;
      end else if (step_i) begin
        automatic digit_t sum = '0;
        for (int six = 0; six < SixCount; six++) sum ^= six_sums[FirstSix+six];
        for (int triple = 6 * SixCount; triple < TripleCount; triple++) begin
          sum ^= triple_sums[FirstTriple+triple];
        end
        columns_o[column] <= sum;
      end
    end
  end

endmodule
