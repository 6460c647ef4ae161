// The arithmetic of Camellia (RFC 3713) with a 256-bit key, on big-endian halves as it has them.
//
// The pipeline keeps each half with the key of its last or next F-function already added. So an
// S-box reads straight from a register, and a round's key is the sum of its two neighbours' keys.
package qt_camellia_pkg;
  import qt_gcm_pkg::*;

  localparam int Groups = 4;  // of rounds, with FL and its inverse between them
  localparam int GroupRounds = 6;
  localparam int PipelineCycles = 2 + Groups * (GroupRounds + 1);

  typedef logic [63:0] half_t;
  typedef half_t [Lanes-1:0] halves_t;

  // The pipeline's keys in the order of use: two for the input, then for each group one per round
  // and four for FL. The last group has one for the output in place of those four.
  localparam int GroupKeys = GroupRounds + 4;
  localparam int StageKeys = 2 + Groups * GroupKeys - 3;

  typedef logic [7:0] sbox_t[256];

  localparam sbox_t Sbox1 = '{
    112, 130,  44, 236, 179,  39, 192, 229, 228, 133,  87,  53, 234,  12, 174,  65,
     35, 239, 107, 147,  69,  25, 165,  33, 237,  14,  79,  78,  29, 101, 146, 189,
    134, 184, 175, 143, 124, 235,  31, 206,  62,  48, 220,  95,  94, 197,  11,  26,
    166, 225,  57, 202, 213,  71,  93,  61, 217,   1,  90, 214,  81,  86, 108,  77,
    139,  13, 154, 102, 251, 204, 176,  45, 116,  18,  43,  32, 240, 177, 132, 153,
    223,  76, 203, 194,  52, 126, 118,   5, 109, 183, 169,  49, 209,  23,   4, 215,
     20,  88,  58,  97, 222,  27,  17,  28,  50,  15, 156,  22,  83,  24, 242,  34,
    254,  68, 207, 178, 195, 181, 122, 145,  36,   8, 232, 168,  96, 252, 105,  80,
    170, 208, 160, 125, 161, 137,  98, 151,  84,  91,  30, 149, 224, 255, 100, 210,
     16, 196,   0,  72, 163, 247, 117, 219, 138,   3, 230, 218,   9,  63, 221, 148,
    135,  92, 131,   2, 205,  74, 144,  51, 115, 103, 246, 243, 157, 127, 191, 226,
     82, 155, 216,  38, 200,  55, 198,  59, 129, 150, 111,  75,  19, 190,  99,  46,
    233, 121, 167, 140, 159, 110, 188, 142,  41, 245, 249, 182,  47, 253, 180,  89,
    120, 152,   6, 106, 231,  70, 113, 186, 212,  37, 171,  66, 136, 162, 141, 250,
    114,   7, 185,  85, 248, 238, 172,  10,  54,  73,  42, 104,  60,  56, 241, 164,
     64,  40, 211, 123, 187, 201,  67, 193,  21, 227, 173, 244, 119, 199, 128, 158
  };

  function automatic sbox_t rotated_sbox(int input_bits, int output_bits);
    sbox_t sbox;
    for (int n = 0; n < 256; n++) begin
      logic [7:0] index = 8'(n << input_bits | n >> 8 - input_bits);
      logic [7:0] value = Sbox1[index];
      sbox[n] = value << output_bits | value >> 8 - output_bits;
    end
    return sbox;
  endfunction

  localparam sbox_t Sbox2 = rotated_sbox(0, 1);
  localparam sbox_t Sbox3 = rotated_sbox(0, 7);
  localparam sbox_t Sbox4 = rotated_sbox(1, 0);

  function automatic half_t substitute(half_t half);
    return {
      Sbox1[half[63:56]], Sbox2[half[55:48]], Sbox3[half[47:40]], Sbox4[half[39:32]],
      Sbox2[half[31:24]], Sbox3[half[23:16]], Sbox4[half[15:8]], Sbox1[half[7:0]]
    };
  endfunction

  function automatic logic [7:0] byte_sum(logic [31:0] word);
    logic [15:0] pair = word[31:16] ^ word[15:0];
    return pair[15:8] ^ pair[7:0];
  endfunction

  // The sum of each word's bytes, with which no bit of P needs more than four inputs.
  function automatic logic [15:0] word_sums(half_t half);
    return {byte_sum(half[63:32]), byte_sum(half[31:0])};
  endfunction

  // The P-function.
  function automatic half_t permute(half_t half, logic [15:0] sums);
    logic [31:0] common = {half[55:32], half[63:56]} ^ half[31:0] ^ {4{sums[7:0]}};
    return {common ^ {4{sums[15:8]}}, common ^ half[63:32]};
  endfunction

  function automatic halves_t substitute_lanes(halves_t halves);
    /* verilator no_inline_task */
    for (int lane = 0; lane < Lanes; lane++) substitute_lanes[lane] = substitute(halves[lane]);
  endfunction

  function automatic logic [Lanes-1:0][15:0] sum_lanes(halves_t halves);
    /* verilator no_inline_task */
    for (int lane = 0; lane < Lanes; lane++) sum_lanes[lane] = word_sums(halves[lane]);
  endfunction

  function automatic halves_t permute_lanes(halves_t halves, logic [Lanes-1:0][15:0] sums);
    /* verilator no_inline_task */
    for (int lane = 0; lane < Lanes; lane++) begin
      permute_lanes[lane] = permute(halves[lane], sums[lane]);
    end
  endfunction

endpackage
