// A Hsiao code for 32-bit words: it corrects any one flipped bit and detects any two. Zero encodes
// to zero, so a cleared memory is valid.
package qt_secded_pkg;

  localparam int unsigned DataBits = 32;
  localparam int unsigned CheckBits = 7;

  typedef logic [CheckBits-1:0] syndrome_t;

  typedef struct packed {
    syndrome_t           check;
    logic [DataBits-1:0] data;
  } codeword_t;

  // Data bit n feeds the three check bits of the nth number that has three ones.
  function automatic syndrome_t [DataBits-1:0] columns();
    syndrome_t [DataBits-1:0] found = '0;
    int n = 0;
    for (int value = 0; value < 2 ** CheckBits; value++) begin
      if ($countones(value) == 3 && n < DataBits) begin
        found[n] = syndrome_t'(value);
        n++;
      end
    end
    return found;
  endfunction

  localparam syndrome_t [DataBits-1:0] Columns = columns();

  function automatic logic [CheckBits-1:0][DataBits-1:0] check_rows();
    logic [CheckBits-1:0][DataBits-1:0] found;
    for (int n = 0; n < DataBits; n++) begin
      for (int row = 0; row < CheckBits; row++) found[row][n] = Columns[n][row];
    end
    return found;
  endfunction

  localparam logic [CheckBits-1:0][DataBits-1:0] CheckRows = check_rows();

  function automatic codeword_t secded_encode(logic [DataBits-1:0] data);
    syndrome_t check;
    for (int row = 0; row < CheckBits; row++) check[row] = ^(data & CheckRows[row]);
    return '{check: check, data: data};
  endfunction

  // Zero for an undamaged word. It depends on the damage alone, never on the data.
  function automatic syndrome_t secded_syndrome(codeword_t word);
    return syndrome_t'((secded_encode(word.data) ^ word) >> DataBits);
  endfunction

  // The one bit that gives this syndrome, if there is one. XOR it into the word to mend that.
  function automatic codeword_t secded_error(syndrome_t syndrome);
    codeword_t error;
    for (int n = 0; n < DataBits; n++) error.data[n] = syndrome == Columns[n];
    for (int n = 0; n < CheckBits; n++) error.check[n] = syndrome == syndrome_t'(1 << n);
    return error;
  endfunction

  // By syndrome. As a table, it takes one level of LUTs.
  function automatic logic [2**CheckBits-1:0] beyond_repair();
    logic [2**CheckBits-1:0] found = '0;
    for (int n = 1; n < 2 ** CheckBits; n++) found[n] = secded_error(syndrome_t'(n)) == '0;
    return found;
  endfunction

  localparam logic [2**CheckBits-1:0] BeyondRepair = beyond_repair();

  function automatic logic secded_uncorrectable(syndrome_t syndrome);
    return BeyondRepair[syndrome];
  endfunction

endpackage
