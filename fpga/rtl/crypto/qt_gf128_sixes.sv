// The multiplier's second level of LUTs: each column's first triples, added in sixes.
(* keep_hierarchy = "yes" *)
module qt_gf128_sixes
  import qt_gf128_pkg::*;
(
  input  logic   valid_i,
  input  digit_t triples_i[Triples],
  output digit_t sixes_o  [Sixes]
);

  for (genvar column = 0; column < Columns; column++) begin : gen_column
    localparam int Count = triples(column);
    localparam int FirstTriple = triples_before(column);
    localparam int First = sixes_before(column);

    for (genvar six = 0; six < sixes(column); six++) begin : gen_six
      always_comb begin
        sixes_o[First+six] = 'x;
        if (valid_i) begin
          sixes_o[First+six] = '0;
          for (int triple = 6 * six; triple < 6 * six + 6 && triple < Count; triple++) begin
            sixes_o[First+six] ^= triples_i[FirstTriple+triple];
          end
        end
      end
    end
  end

endmodule
