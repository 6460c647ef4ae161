// The long multiplication of four pairs of spread elements, added up, in three levels of LUTs. Each
// column's terms are added in threes, then in sixes, then once more: what one LUT takes each time.
package qt_gf128_sum_pkg;
  import qt_gf128_pkg::*;

  localparam int Products = 4;

  // The columns' terms, triples and sixes each form one list. These say where each column starts.
  typedef int starts_t[Columns+1];

  function automatic starts_t starts(int level);
    starts[0] = 0;
    for (int column = 0; column < Columns; column++) begin
      int terms = Products * (column < Digits ? column + 1 : Columns - column);
      int triples = (terms + 2) / 3;
      int sixes = (triples - 2) / 5;  // the fewest that leave the last LUT at most six inputs
      starts[column+1] = starts[column] + (level == 0 ? terms : level == 1 ? triples : sixes);
    end
  endfunction

  localparam starts_t FirstTerm = starts(0);
  localparam starts_t FirstTriple = starts(1);
  localparam starts_t FirstSix = starts(2);

  typedef spread_t factors_t[Products];
  typedef digit_t triples_t[FirstTriple[Columns]];
  typedef digit_t sixes_t[FirstSix[Columns]];

  function automatic triples_t add_in_threes(factors_t left, factors_t right);
    /* verilator no_inline_task */
    digit_t a[Products][Digits], b[Products][Digits];
    for (int n = 0; n < Products * Digits; n++) begin
      a[n%Products][n/Products] = left[n%Products][n/Products];
      b[n%Products][n/Products] = right[n%Products][n/Products];
    end
    /* verilator unroll_full */
    for (int column = 0; column < Columns; column++) begin
      digit_t sum = '0;
      /* verilator unroll_full */
      for (int term = 0; term < FirstTerm[column+1] - FirstTerm[column]; term++) begin
        int digit = term / Products + (column < Digits ? 0 : column - Digits + 1);
        sum = (term % 3 == 0 ? '0 : sum) ^ a[term%Products][digit] & b[term%Products][column-digit];
        add_in_threes[FirstTriple[column]+term/3] = sum;
      end
    end
  endfunction

  function automatic sixes_t add_in_sixes(triples_t threes);
    /* verilator no_inline_task */
    for (int column = 0; column < Columns; column++) begin
      for (int six = FirstSix[column]; six < FirstSix[column+1]; six++) begin
        digit_t sum = '0;
        for (int n = 0; n < 6; n++) begin
          int triple = FirstTriple[column] + 6 * (six - FirstSix[column]) + n;
          if (triple < FirstTriple[column+1]) sum ^= threes[triple];
        end
        add_in_sixes[six] = sum;
      end
    end
  endfunction

  function automatic columns_t add_the_rest(triples_t threes, sixes_t six_sums);
    /* verilator no_inline_task */
    for (int column = 0; column < Columns; column++) begin
      digit_t sum = '0;
      for (int six = FirstSix[column]; six < FirstSix[column+1]; six++) sum ^= six_sums[six];
      for (int triple = FirstTriple[column] + 6 * (FirstSix[column+1] - FirstSix[column]);
           triple < FirstTriple[column+1]; triple++) begin
        sum ^= threes[triple];
      end
      add_the_rest[column] = sum;
    end
  endfunction

endpackage
