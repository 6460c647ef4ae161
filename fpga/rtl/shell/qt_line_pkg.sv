// The line format (docs/line-format.md). Byte n on the wire is bits [8n+7:8n], and a word is four
// bytes, so big-endian fields are swapped here and nowhere else.
package qt_line_pkg;

  localparam int unsigned Ports = 10;
  localparam int unsigned MinFrameBytes = 14;
  localparam int unsigned MaxFrameBytes = 9596;

  localparam int unsigned HeaderWords = 7;
  localparam int unsigned TagWords = 4;
  localparam int unsigned FcsWords = 1;
  localparam int unsigned PreambleAndGapWords = 5;
  localparam int unsigned MinPayloadWords = 12;
  localparam int unsigned MaxCellBytes = 9216;  // with FCS, as is the next
  localparam int unsigned LowestCellLimitBytes = 1200;

  localparam logic [31:0] VersionWord = 32'h0001_B588;

  typedef logic [3:0] port_t;
  typedef logic [1:0] number_t;
  typedef logic [47:0] address_t;  // first byte on the wire in the top bits
  typedef logic [32*HeaderWords-1:0] header_t;
  typedef logic [32*TagWords-1:0] tag_t;

  // What tells one cell's header from the next.
  typedef struct packed {
    number_t     number;
    logic [31:0] pn;
  } cell_id_t;

  typedef struct packed {
    logic [7:0]  port;
    logic [5:0]  reserved;
    logic        last;
    logic        first;
    logic [15:0] bytes;
  } record_t;

  function automatic logic [31:0] swap32(logic [31:0] word);
    return {word[7:0], word[15:8], word[23:16], word[31:24]};
  endfunction

  function automatic logic [47:0] swap48(logic [47:0] value);
    return {value[7:0], value[15:8], swap32(value[47:16])};
  endfunction

  function automatic header_t make_header(address_t destination, address_t source, cell_id_t id);
    return {
      16'h0100, swap48(source),  // SCI
      swap32(id.pn),
      8'h00,  // SL
      6'b001011, id.number,  // TCI: SC, E and C
      16'hE588,
      swap48(source), swap48(destination)
    };
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */  // each of these picks its own fields
  function automatic number_t header_number(header_t header);
    return header[8*14+:2];
  endfunction

  function automatic cell_id_t header_id(header_t header);
    return '{number: header_number(header), pn: swap32(header[8*16+:32])};
  endfunction

  function automatic logic [127:0] header_nonce(header_t header);
    return {32'b0, header[8*16+:32], header[8*20+:64]};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic logic is_cell_header(header_t header);
    return header == make_header(swap48(header[0+:48]), swap48(header[48+:48]), header_id(header));
  endfunction

endpackage
