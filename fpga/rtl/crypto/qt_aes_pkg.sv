// The arithmetic of AES (FIPS 197). A column holds row n in bits [8n+7:8n].
package qt_aes_pkg;
  import qt_gcm_pkg::*;

  localparam int Rounds = 14;  // of AES-256; the shorter keys skip two or four
  localparam int PipelineCycles = Rounds + 3;

  // The variant in a key request. Any other value counts as Aes256.
  localparam logic [3:0] Aes128 = 4'd0;
  localparam logic [3:0] Aes192 = 4'd1;

  typedef logic [31:0] column_t;
  typedef logic [7:0] sbox_t[256];

  function automatic logic [7:0] times_x(logic [7:0] value);
    return {value[6:0], 1'b0} ^ (value[7] ? 8'h1b : 8'h00);
  endfunction

  // The powers of x + 1 are all the field's units, so the inverse of the nth is the (255 - n)th.
  function automatic sbox_t make_sbox();
    logic [7:0] power[256];
    sbox_t sbox;
    power[0] = 8'h01;
    for (int n = 1; n < 256; n++) power[n] = power[n-1] ^ times_x(power[n-1]);
    sbox[0] = 8'h63;
    for (int n = 0; n < 255; n++) begin
      logic [14:0] twice = {power[255-n][6:0], power[255-n]};
      sbox[power[n]] = twice[7:0] ^ twice[11:4] ^ twice[12:5] ^ twice[13:6] ^ twice[14:7] ^ 8'h63;
    end
    return sbox;
  endfunction

  localparam sbox_t Sbox = make_sbox();

  // Where ShiftRows takes byte n of its result from.
  function automatic int shifted_from(int n);
    return 5 * n % 16;
  endfunction

  function automatic column_t next_row(column_t rows);
    return {rows[7:0], rows[31:8]};
  endfunction

  function automatic column_t opposite_row(column_t rows);
    return {rows[15:0], rows[31:16]};
  endfunction

  function automatic column_t sub_column(column_t rows);
    return {Sbox[rows[31:24]], Sbox[rows[23:16]], Sbox[rows[15:8]], Sbox[rows[7:0]]};
  endfunction

  // SubBytes and ShiftRows.
  function automatic block_t sub_bytes(block_t state);
    /* verilator no_inline_task */
    for (int column = 0; column < 4; column++) begin
      column_t rows;
      for (int row = 0; row < 4; row++) rows[8*row+:8] = Sbox[state[8*shifted_from(4*column+row)+:8]];
      sub_bytes[32*column+:32] = rows;
    end
  endfunction

  // MixColumns carries a byte's top bit into its bit 0 and into these three, which then have eight
  // inputs with the round key.
  localparam column_t CarriedBits = 32'h1a1a1a1a;
  localparam column_t TopBits = 32'h80808080;

  // Seven sums per column bring them down to six: in TopBits each row plus the next, and in
  // CarriedBits all four rows.
  function automatic column_t column_sums(column_t rows);
    column_t pairs = rows ^ next_row(rows);
    column_t all = pairs ^ opposite_row(pairs);
    return pairs & TopBits | all & CarriedBits;
  endfunction

  // MixColumns. A row becomes the other three, plus x times itself and the next.
  function automatic column_t mix_column(column_t rows, column_t sums);
    column_t pairs = rows ^ next_row(rows);
    column_t others = (sums ^ rows) & CarriedBits
                    | (next_row(rows) ^ opposite_row(pairs)) & ~CarriedBits;
    column_t carries = sums & TopBits | (sums & TopBits) >> 1;
    column_t doubled = (pairs & ~TopBits) << 1 ^ carries >> 3 ^ carries >> 6;
    return others ^ doubled;
  endfunction

  function automatic block_t mix_sums(block_t state);
    /* verilator no_inline_task */
    for (int n = 0; n < 128; n += 32) mix_sums[n+:32] = column_sums(state[n+:32]);
  endfunction

  // MixColumns and AddRoundKey.
  function automatic block_t mix_and_add(block_t state, block_t sums, block_t key);
    /* verilator no_inline_task */
    for (int n = 0; n < 128; n += 32) begin
      mix_and_add[n+:32] = mix_column(state[n+:32], sums[n+:32]) ^ key[n+:32];
    end
  endfunction

  // As share, for one lane.
  function automatic block_t beside(block_t lane, block_t first, block_t varying);
    return lane & varying | first & ~varying;
  endfunction

endpackage
