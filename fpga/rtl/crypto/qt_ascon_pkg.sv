// Ascon-AEAD128 (NIST SP 800-232), and the types of the ring that computes it: see qt_ascon_stream.
package qt_ascon_pkg;

  typedef logic [63:0] word_t;
  typedef word_t [4:0] state_t;  // words are little-endian, so the rate is bytes 0 to 15
  typedef logic [127:0] block_t;

  localparam word_t InitialValue = 64'h0000_1000_808c_0001;

  // The last round of a permutation is round 11: twelve rounds start at 0, and eight at 4.
  function automatic logic [7:0] round_constant(logic [3:0] round);
    return {~round, round};
  endfunction

  function automatic state_t substitute(state_t state, logic [7:0] constant);
    word_t a, b, c, d, e;
    a = state[0] ^ state[4];
    b = state[1];
    c = state[2] ^ 64'(constant) ^ state[1];
    d = state[3];
    e = state[4] ^ state[3];
    return {
      e ^ (~a & b),
      d ^ (~e & a) ^ c ^ (~d & e),
      ~(c ^ (~d & e)),
      b ^ (~c & d) ^ a ^ (~b & c),
      a ^ (~b & c) ^ e ^ (~a & b)
    };
  endfunction

  function automatic word_t spread(word_t word, int first, int second);
    return word ^ (word >> first | word << 64 - first) ^ (word >> second | word << 64 - second);
  endfunction

  function automatic state_t diffuse(state_t state);
    return {
      spread(state[4], 7, 41),
      spread(state[3], 10, 17),
      spread(state[2], 1, 6),
      spread(state[1], 61, 39),
      spread(state[0], 19, 28)
    };
  endfunction

  // A beat is four blocks, and a block takes four stages of two rounds.
  localparam int Blocks = 4;
  localparam int BlockBytes = 16;
  localparam int StagesPerBlock = 4;
  localparam int Stages = Blocks * StagesPerBlock;
  // Twelve rounds take six stages. Finishing ends at TagStage, which frees the lane in time for
  // the next cell to start in the same turn.
  localparam int FinishStage = 2;
  localparam int TagStage = FinishStage + 6;
  localparam int StartStage = Stages - 6;
  // A turn is planned this long before stage 0, to fetch and pad its first block.
  localparam int Lead = 2;

  // A row of the buffers holds a beat. While the largest cell passes, 100G fills 1,600 rows at
  // most, with up to 38 cells.
  localparam int Rows = 2048;
  localparam int Tickets = 64;
  typedef logic [$clog2(Rows)-1:0] row_t;
  typedef logic [$clog2(Tickets)-1:0] ticket_t;  // counts cells as they enter

  typedef struct packed {
    qt_slot_pkg::kind_e kind;
    logic [6:0]         bytes;
  } shape_t;

  typedef enum logic [2:0] {
    Free,
    Start,
    Associate,
    PadAssociated,  // follows associated data that fills its beat
    Crypt,
    Finish,
    Wait            // the cell's next beat has not come yet
  } work_e;

  // What a lane does in one turn of the ring.
  typedef struct packed {
    work_e      work;
    logic [6:0] bytes;   // to absorb
    logic       pads;    // padding follows them, if the beat has room
    logic       padded;  // the payload has had its padding
    logic [1:0] number;
    ticket_t    ticket;
    row_t       row;     // the last that the lane took
  } turn_t;

  typedef struct packed {
    logic       valid;
    logic [1:0] number;
    ticket_t    ticket;
    row_t       row;     // of the Header
    block_t     nonce;
  } start_t;

  // A cell's rows before `next_row` hold their results.
  typedef struct packed {
    logic finished;
    row_t next_row;
  } progress_t;

  typedef struct packed {
    logic      valid;
    logic      first;
    ticket_t   ticket;
    progress_t progress;
  } report_t;

endpackage
