// What the parts of the XTS bridge pass to each other.
package qt_xts_pkg;

  localparam int Host = 0;  // the number of the streams from and to the host
  localparam int Disk = 1;

  // A round key on its way to the stage that uses it. Its columns shift in from the top, so it is
  // whole once column 3 has come.
  typedef struct packed {
    logic             valid;
    logic [3:0]       round;
    logic [1:0]       column;
    logic [3:0][31:0] words;
  } key_word_t;

  typedef struct packed {
    logic        last;
    logic        broken;
    logic [31:0] data;
  } word_t;

  // A lane sends its tokens in order: a word as it is, or the cipher's next block.
  typedef struct packed {
    logic        block;
    logic        last;
    logic [31:0] data;
  } token_t;

  // The data that the disk may move now.
  typedef struct packed {
    logic open;
    logic to_disk;
    logic sectors;
    logic invited;  // the disk has asked for a frame
  } transfer_t;

endpackage
