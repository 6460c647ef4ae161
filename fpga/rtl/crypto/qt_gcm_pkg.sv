// What GCM asks of a 128-bit block cipher, and the sizes that its parts agree on.
//
// Three habits run through the cores (docs/synthesis.md). A module of one LUT level keeps its
// hierarchy, so that synthesis maps it as written. Its output is 'x unless valid, which costs no
// logic and lets a simulator skip it. Its work is a function that Verilator compiles only once.
package qt_gcm_pkg;

  localparam int unsigned Lanes = qt_slot_pkg::BeatBits / 128;
  localparam int unsigned GroupBits = 14;  // counts the beats of a cell: enough for nearly 1 MiB

  // GHASH's loop, and the powers of the hash key H that it needs.
  localparam int unsigned LoopSteps = 3;
  localparam int unsigned HighestPower = LoopSteps * Lanes;
  localparam int unsigned FinishCycles = 2 * LoopSteps;  // without a beat, after each Trailer
  typedef logic [3:0] exponent_t;

  // Byte n of a block is bits [8n+7:8n], as everywhere in the slot.
  typedef logic [127:0] block_t;
  typedef block_t [Lanes-1:0] blocks_t;

  // Asks for four counter blocks to be encrypted. Lane n counts 4 * group + n, so the lanes differ
  // in their last byte alone, and a cipher can share most of its first two rounds between them.
  typedef struct packed {
    logic                 valid;
    logic [1:0]           number;  // of the key
    logic [GroupBits-1:0] group;
    logic [95:0]          nonce;
  } counters_t;

  function automatic block_t counter_block(logic [95:0] nonce, logic [GroupBits-1:0] group,
                                           logic [1:0] lane);
    return {group[5:0], lane, group[13:6], 16'd0, nonce};
  endfunction

  // Every lane's other bits are lane 0's: saying so lets synthesis share their logic.
  function automatic blocks_t share(blocks_t blocks, block_t varying);
    return blocks & {Lanes{varying}} | {Lanes{blocks[0] & ~varying}};
  endfunction

  function automatic logic [31:0] swap_word(logic [31:0] word);
    return {word[7:0], word[15:8], word[23:16], word[31:24]};
  endfunction

  // From a block to a big-endian number, and back.
  function automatic logic [127:0] swap_bytes(logic [127:0] block);
    return {
      swap_word(block[31:0]),
      swap_word(block[63:32]),
      swap_word(block[95:64]),
      swap_word(block[127:96])
    };
  endfunction

endpackage
