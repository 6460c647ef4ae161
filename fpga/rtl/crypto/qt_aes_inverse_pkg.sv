// The arithmetic of the equivalent inverse cipher (FIPS 197, 5.3.5). It has the cipher's order of
// steps, and takes the round keys from last to first, all but those two through unmix_column.
package qt_aes_inverse_pkg;
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;

  function automatic sbox_t make_inverse_sbox();
    sbox_t forward = Sbox;
    sbox_t inverse;
    for (int n = 0; n < 256; n++) inverse[forward[n]] = 8'(n);
    return inverse;
  endfunction

  localparam sbox_t InverseSbox = make_inverse_sbox();

  // A column of the result of ShiftRows, or of its inverse.
  function automatic column_t shifted_column(block_t state, logic [1:0] column, logic inverse);
    column_t [3:0] columns = state;
    logic [1:0] step = inverse ? 2'd3 : 2'd1;
    logic [1:0] ahead = column + step, opposite = column + 2'd2, behind = column - step;
    return {
      columns[behind][31:24], columns[opposite][23:16], columns[ahead][15:8], columns[column][7:0]
    };
  endfunction

  function automatic column_t unsub_column(column_t rows);
    return {
      InverseSbox[rows[31:24]], InverseSbox[rows[23:16]],
      InverseSbox[rows[15:8]], InverseSbox[rows[7:0]]
    };
  endfunction

  // InvMixColumns is MixColumns once these are added to the rows: x^2 times each row plus the
  // opposite one.
  function automatic column_t unmix_terms(column_t rows);
    logic [15:0] pairs = rows[15:0] ^ rows[31:16];
    logic [15:0] sixths = pairs >> 6 & 16'h0303;
    logic [15:0] terms = pairs << 2 & 16'hfcfc ^ sixths ^ sixths << 1 ^ sixths << 3 ^ sixths << 4;
    return {terms, terms};
  endfunction

  function automatic column_t unmix_column(column_t rows);
    column_t prepared = rows ^ unmix_terms(rows);
    return mix_column(prepared, column_sums(prepared));
  endfunction

  // InvSubBytes and InvShiftRows.
  function automatic block_t unsub_bytes(block_t state);
    /* verilator no_inline_task */
    for (int n = 0; n < 4; n++) begin
      unsub_bytes[32*n+:32] = unsub_column(shifted_column(state, 2'(n), 1'b1));
    end
  endfunction

  function automatic block_t add_unmix_terms(block_t state);
    /* verilator no_inline_task */
    for (int n = 0; n < 128; n += 32) begin
      add_unmix_terms[n+:32] = state[n+:32] ^ unmix_terms(state[n+:32]);
    end
  endfunction

endpackage
