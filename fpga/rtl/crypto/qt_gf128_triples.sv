// The multiplier's first level of LUTs: every product of two digits, added in threes by column.
(* keep_hierarchy = "yes" *)
module qt_gf128_triples
  import qt_gf128_pkg::*;
(
  input  logic    valid_i,
  input  spread_t left_i   [Products],
  input  spread_t right_i  [Products],
  output digit_t  triples_o[Triples]
);

  for (genvar column = 0; column < Columns; column++) begin : gen_column
    localparam int Lowest = column < Digits ? 0 : column - Digits + 1;
    localparam int Terms = terms(column);
    localparam int First = triples_before(column);

    for (genvar triple = 0; triple < triples(column); triple++) begin : gen_triple
      always_comb begin
        triples_o[First+triple] = 'x;
        if (valid_i) begin
          triples_o[First+triple] = '0;
          for (int term = 3 * triple; term < 3 * triple + 3 && term < Terms; term++) begin
            triples_o[First+triple] ^= left_i[term%Products][Lowest+term/Products]
                                     & right_i[term%Products][column-Lowest-term/Products];
          end
        end
      end
    end
  end

endmodule
