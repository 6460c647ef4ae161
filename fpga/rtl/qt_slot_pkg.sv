// The interface between the shell and a cipher module. Every module's top is
//
//   module qt_cipher #(parameter logic [31:0] Identity = 32'd1) (
//     input  logic                   clk_i,
//     input  qt_slot_pkg::slot_req_t req_i,
//     output qt_slot_pkg::slot_rsp_t rsp_o);
//
// Byte n of any data, key, nonce or tag is bits [8n+7:8n]. No bit of rsp_o may depend on req_i
// within a cycle. A module with no cell inside and no key in the making must not need its clock:
// the simulated board stops it IdleCycles later.
package qt_slot_pkg;

  localparam int unsigned BeatBytes = 64;
  localparam int unsigned BeatBits = 8 * BeatBytes;

  // Limits that the shell is built around, and that the conformance bench holds every module to.
  /* verilator lint_off UNUSEDPARAM */
  localparam int unsigned MaxPayloadBytes = 9168;
  localparam int unsigned ResetCycles = 16;  // the shortest reset
  localparam int unsigned IdleCycles = 16;
  localparam int unsigned PauseBeats = 96;  // beats that may still leave once pause is high
  localparam int unsigned CellIntervalCycles = 64;  // between the ends of cells that are not full
  localparam int unsigned KeyCycles = 2048;  // the longest that key_ready may stay low
  // To erase a module, the shell resets it, erases every key, and passes these cells of zeros each
  // way under number 0. Nothing of earlier keys and cells may remain in it then.
  localparam int unsigned WipeCells = 32;
  localparam int unsigned WipeCellBeats = 128;  // of payload
  /* verilator lint_on UNUSEDPARAM */

  typedef enum logic {
    Transmit,  // encrypts
    Receive    // decrypts
  } direction_e;

  // A cell enters as one Header, any number of Payload beats, and one Trailer. It leaves as the
  // same Payload beats, transformed, and a Trailer with the computed tag in data[127:0]; the shell
  // compares tags. Cells leave in the order they entered. Idle cycles may fall anywhere, and at
  // least one follows each Trailer that leaves.
  typedef enum logic [1:0] {
    Header,
    Payload,
    Trailer
  } kind_e;

  // Data beyond `bytes` is arbitrary, both ways. A Header's data is the associated data, 0 to 64
  // bytes. Payload beats hold 64 bytes, but for a cell's last, which holds 1 to 64. On the line
  // the associated data is always 28 bytes, and the payload a multiple of 4 from 48.
  typedef struct packed {
    logic                valid;
    kind_e               kind;
    logic [6:0]          bytes;
    logic [BeatBits-1:0] data;
  } beat_t;

  typedef struct packed {
    beat_t        beat;    // taken in a cycle with valid and ready; held until then
    logic [1:0]   number;  // with a Header: which of this direction's four keys
    logic [127:0] nonce;   // with a Header; a cipher with a shorter nonce uses the first bytes
    logic         pause;   // the shell's buffer is nearly full: see PauseBeats
  } stream_req_t;

  typedef struct packed {
    logic  ready;
    beat_t beat;   // there is no back-pressure but pause
  } stream_rsp_t;

  // `valid` is high for one cycle, while key_ready is high; the other fields last only as long.
  // key_ready is low from the next cycle until the key can be used. No cell under that number is
  // inside meanwhile, and cells under the other numbers go on. The new key overwrites all that was
  // derived from the old one, so the shell erases a key by loading zeros as variant 0.
  //
  // The shell also loads each key again now and then, to mend upsets in what was derived from it.
  // That may come at any time, and must not disturb the cells under that number.
  typedef struct packed {
    logic         valid;
    direction_e   direction;
    logic [1:0]   number;
    logic [3:0]   variant;
    logic [255:0] key;        // a shorter key is the first bytes
  } key_req_t;

  typedef struct packed {
    logic              reset;   // synchronous
    key_req_t          key;
    stream_req_t [1:0] stream;  // by direction_e
  } slot_req_t;

  typedef struct packed {
    logic [31:0]       identity;  // the Identity parameter
    logic              key_ready;
    stream_rsp_t [1:0] stream;
  } slot_rsp_t;

endpackage
