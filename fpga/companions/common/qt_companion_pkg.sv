// The ports that every companion design has.
package qt_companion_pkg;

  // AXI4-Lite, whole words only.
  typedef logic [11:0] register_address_t;

  typedef struct packed {
    logic              awvalid;
    register_address_t awaddr;
    logic              wvalid;
    logic [31:0]       wdata;
    logic              bready;
    logic              arvalid;
    register_address_t araddr;
    logic              rready;
  } axil_req_t;

  typedef struct packed {
    logic        awready;
    logic        wready;
    logic        bvalid;
    logic [1:0]  bresp;
    logic        arready;
    logic        rvalid;
    logic [31:0] rdata;
    logic [1:0]  rresp;
  } axil_rsp_t;

  // AXI4-Stream, but for its ready. Byte n of a word is data[8n+7:8n]. Only a packet's last word
  // may be short, and its bytes are then the low ones; it may have none.
  typedef struct packed {
    logic        valid;
    logic        last;
    logic [7:0]  user;
    logic [3:0]  keep;
    logic [31:0] data;
  } stream_t;

endpackage
