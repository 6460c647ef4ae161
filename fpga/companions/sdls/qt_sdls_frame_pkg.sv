// TC and TM transfer frames (CCSDS 232.0-B and 132.0-B), and where SDLS puts its fields in them.
package qt_sdls_frame_pkg;
  import qt_sdls_regs_codes_pkg::*;

  localparam int MaxFrameBytes = 2048;
  localparam int MaxCommandBytes = 1024;
  localparam int Associations = 4;

  typedef logic [11:0] length_t;
  typedef logic [$clog2(MaxFrameBytes)-1:0] address_t;
  typedef logic [$clog2(Associations)-1:0] index_t;

  typedef struct packed {
    index_t     association;
    logic [5:0] word;
  } row_t;

  // A frame's first eight bytes, as a big-endian number.
  typedef struct packed {
    logic [1:0]  version;
    logic        bypass;
    logic        control;
    logic [1:0]  spare;
    logic [9:0]  spacecraft;
    logic [5:0]  virtual_channel;
    logic [9:0]  length;  // less one
    logic [7:0]  number;
    logic [23:0] rest;    // a segment header or a control command
  } command_t;

  typedef struct packed {
    logic [1:0]  version;
    logic [9:0]  spacecraft;
    logic [2:0]  virtual_channel;
    logic        ocf;
    logic [15:0] counts;
    logic        secondary;
    logic        sync;
    logic [2:0]  order;
    logic [10:0] first_header;
    logic [1:0]  secondary_version;
    logic [5:0]  secondary_length;  // less one
    logic [7:0]  rest;
  } telemetry_t;

  localparam logic [10:0] OnlyIdleData = 11'h7fe;
  localparam logic [7:0] Unlock = 8'h00;
  localparam logic [15:0] SetNumber = 16'h8200;

  typedef struct packed {
    logic        receives;
    logic        telemetry;
    length_t     bytes;      // more than MaxFrameBytes stands for any excess
    logic        good_fecf;  // if it has one; a cycle later than the rest
    logic [63:0] start;
  } frame_t;

  // What the search finds for a frame. Sizes are in bytes.
  typedef struct packed {
    verdict_e       verdict;
    index_t         association;
    logic           fecf;
    shape_word_t    shape;
    security_word_t security;
    logic [6:0]     head;    // before the security header
    logic [5:0]     header;
    logic [2:0]     tail;    // after the MAC
  } match_t;

  // A frame leaves from the buffer, with a new FECF.
  typedef struct packed {
    logic     valid;
    verdict_e verdict;
    address_t at;
    length_t  bytes;    // the FECF too
    logic     fecf;
  } departure_t;

  // The FECF: CRC-16 with the polynomial x^16 + x^12 + x^5 + 1, from all ones.
  function automatic logic [15:0] add_to_crc(logic [15:0] crc, logic [31:0] data, logic [3:0] keep);
    add_to_crc = crc;
    for (int n = 0; n < 4; n++) begin
      logic [7:0] top = crc[15:8] ^ data[8*n+:8];
      top ^= top >> 4;
      crc = crc << 8 ^ 16'(top) << 12 ^ 16'(top) << 5 ^ 16'(top);
      if (keep[n]) add_to_crc = crc;
    end
  endfunction

  function automatic logic [2:0] word_of(length_t bytes);
    return bytes[11:2] != '0 ? 3'd4 : 3'(bytes[1:0]);
  endfunction

endpackage
