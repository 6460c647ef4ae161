// GHASH's field, GF(2^128), in the form that its multiplier works on.
//
// An element is cut into 16 bytes. Three levels of Karatsuba spread each byte into a digit of 27
// bits, such that the product of two bytes is the AND of their digits. Sums of such products stay
// digits, so the way back is taken once for a whole sum.
package qt_gf128_pkg;

  // A block read as a big-endian number: bit 127 is the coefficient of x^0.
  typedef logic [127:0] element_t;
  localparam element_t One = {1'b1, 127'd0};
  typedef logic [255:0] wide_t;  // a product, with x^0 in bit 255

  localparam int Digits = 16;
  localparam int Columns = 2 * Digits - 1;  // of a long multiplication

  // Bit 9a + 3b + c of a digit: each of a, b and c takes the low half (0), the high half (2) or
  // their sum (1), of the byte, of that nibble and of that pair of bits.
  typedef logic [26:0] digit_t;
  typedef digit_t [Digits-1:0] spread_t;
  typedef digit_t columns_t[Columns];

  // For each level, the bits that are a sum of their two neighbours.
  localparam digit_t NibbleSums = 27'o000777000;
  localparam digit_t PairSums = 27'o070070070;
  localparam digit_t BitSums = 27'o222222222;

  // Karatsuba's additions, which are the same on the way out and on the way back.
  function automatic digit_t add_neighbours(digit_t digit);
    digit ^= (digit << 9 ^ digit >> 9) & NibbleSums;
    digit ^= (digit << 3 ^ digit >> 3) & PairSums;
    digit ^= (digit << 1 ^ digit >> 1) & BitSums;
    return digit;
  endfunction

  function automatic digit_t spread_byte(logic [7:0] value);
    digit_t digit = 27'(value);
    digit = (digit | digit << 14) & 27'o017000017;
    digit = (digit | digit << 4) & 27'o303000303;
    digit = (digit | digit << 1) & 27'o505000505;
    return add_neighbours(digit);
  endfunction

  function automatic spread_t spread(element_t element);
    /* verilator no_inline_task */
    spread_t digits;
    for (int n = 0; n < Digits; n++) digits[n] = spread_byte(element[8*n+:8]);
    return digits;
  endfunction

  // The 15 bits of a product of bytes. Bit 9a + 3b + c has the weight 4a + 2b + c.
  function automatic logic [14:0] gather(digit_t product);
    digit_t parts = add_neighbours(product);
    digit_t nibbles = (parts & 27'o007007007) ^ (parts & 27'o070070070) >> 1
                    ^ (parts & 27'o700700700) >> 2;
    return 15'(nibbles[8:0]) ^ 15'(nibbles[17:9]) << 4 ^ 15'(nibbles[26:18]) << 8;
  endfunction

  // Reduction modulo x^128 + x^7 + x^2 + x + 1, in two steps that a register may separate. The
  // highest seven terms would overflow once more, so the first step adds that in advance.
  function automatic wide_t prepare(wide_t wide);
    wide[127:121] ^= {wide[0], 6'd0} ^ {wide[1:0], 5'd0} ^ wide[6:0];
    return wide;
  endfunction

  function automatic element_t reduce(wide_t prepared);
    element_t high = prepared[127:0];
    return prepared[255:128] ^ high ^ high >> 1 ^ high >> 2 ^ high >> 7;
  endfunction

  function automatic wide_t gather_columns(columns_t columns);
    /* verilator no_inline_task */
    wide_t wide;
    logic [7:0] carry = '0;
    for (int column = 0; column < Columns; column++) begin
      logic [14:0] product = gather(columns[column]);
      wide[8*column+:8] = {product[6:0], 1'b0} ^ carry;
      carry = product[14:7];
    end
    wide[255:248] = carry;
    return wide;
  endfunction

endpackage
