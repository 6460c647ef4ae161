// What the parts of the SDLS design agree on.
package qt_sdls_pkg;

  typedef logic [3:0] key_id_t;

  // A cipher takes a message as two sections, the associated data and the text. It gives the text
  // and then the tag. Each section ends with a last word, the only one that may be short or empty.
  typedef struct packed {
    logic        valid;
    logic        last;
    logic [2:0]  bytes;
    logic [31:0] data;   // arbitrary beyond `bytes`
  } word_t;

  typedef struct packed {
    logic         start;       // for one cycle, while the cipher is idle
    logic         decrypt;     // these three stay until the tag has left
    logic         long_nonce;  // 16 bytes, and not 12
    logic [127:0] nonce;
    word_t        in;
    logic         out_ready;
  } cipher_req_t;

  // A key enters an idle cipher a word every cycle, once for each copy that the cipher keeps.
  typedef struct packed {
    logic        valid;
    logic [1:0]  copy;
    logic [2:0]  column;
    logic [31:0] word;
  } key_word_t;

  typedef struct packed {
    logic    valid;
    key_id_t id;
  } key_request_t;

  typedef struct packed {
    logic ready;    // the cipher is idle, and has that key
    logic missing;
  } key_answer_t;

  // Bits of tuser on the way in.
  /* verilator lint_off UNUSEDPARAM */
  localparam int UserDecrypts = 0;
  localparam int UserTelemetry = 1;
  localparam int UserKey = 4;
  /* verilator lint_on UNUSEDPARAM */

  function automatic logic [3:0] keep_of(logic [2:0] bytes);
    return ~(4'hf << bytes);
  endfunction

  // Only a packet's last word may be short, so tkeep counts there alone.
  function automatic logic [2:0] bytes_of(logic last, logic [3:0] keep);
    return keep[3] || !last ? 3'd4 : keep[2] ? 3'd3 : keep[1] ? 3'd2 : 3'(keep[0]);
  endfunction

  function automatic logic [31:0] kept(logic [31:0] data, logic [3:0] keep);
    return data & {{8{keep[3]}}, {8{keep[2]}}, {8{keep[1]}}, {8{keep[0]}}};
  endfunction

endpackage
