// Types that pass between the vendor's cores and the board's own logic.
package qt_board_pkg;

  localparam int unsigned WindowBits = 20;  // the PCIe window is 1 MiB

  // What a MAC says of its receiver, on clocks of its own.
  typedef struct packed {
    logic rx_reset;
    logic locked;
    logic local_fault;
    logic remote_fault;
  } mac_status_t;

  // On the MAC's transmit clock.
  typedef struct packed {
    logic tx_enable;
    logic send_remote_fault;
    logic send_idle;
  } mac_control_t;

  // A port, as the system clock sees it.
  typedef struct packed {
    logic clocked;
    logic locked;
    logic up;
  } port_state_t;

  // XDMA's AXI4-Lite master. Every response is OKAY: some hosts halt on a completer abort.
  typedef struct packed {
    logic                  awvalid;
    logic [WindowBits-1:0] awaddr;
    logic                  wvalid;
    logic [31:0]           wdata;
    logic [3:0]            wstrb;
    logic                  bready;
    logic                  arvalid;
    logic [WindowBits-1:0] araddr;
    logic                  rready;
  } host_req_t;

  typedef struct packed {
    logic        write_ready;  // for address and data together
    logic        bvalid;
    logic        arready;
    logic        rvalid;
    logic [31:0] rdata;
  } host_rsp_t;

  typedef struct packed {
    logic                  writes;
    logic [WindowBits-1:0] address;
    logic [31:0]           data;
  } access_t;

  // The pins of ICAPE3.
  typedef struct packed {
    logic        csib;
    logic        rdwrb;
    logic [31:0] i;
  } icap_req_t;

  typedef struct packed {
    logic avail;
    logic prdone;
    logic prerror;
  } icap_rsp_t;

endpackage
