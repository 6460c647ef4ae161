// The shell with plain ports, for the simulated board. All clients share one clock here.
module qt_sim_board
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk,
    input logic client_clk,
    input logic rst,
    input logic tick,

    // The bus master takes every response at once.
    input  logic              write_valid,
    input  logic              read_valid,
    input  register_address_t address,
    input  logic [31:0]       write_data,
    output logic              write_ready,
    output logic              read_ready,
    output logic              write_done,
    output logic              read_done,
    output logic [31:0]       read_data,

    input  logic        client_rx_valid[Ports],
    input  logic        client_rx_last [Ports],
    input  logic [7:0]  client_rx_keep [Ports],
    input  logic [63:0] client_rx_data [Ports],
    output logic        client_tx_valid[Ports],
    input  logic        client_tx_ready[Ports],
    output logic        client_tx_last [Ports],
    output logic        client_tx_error[Ports],
    output logic [7:0]  client_tx_keep [Ports],
    output logic [63:0] client_tx_data [Ports],
    output logic        client_carrier,

    input  logic        line_rx_valid,
    input  logic        line_rx_last,
    input  logic [63:0] line_rx_keep,
    input  words_t      line_rx_data,
    output logic        line_tx_valid,
    input  logic        line_tx_ready,
    output logic        line_tx_last,
    output logic        line_tx_error,
    output logic [63:0] line_tx_keep,
    output words_t      line_tx_data,

    output slot_req_t        slot_request    [Slots],
    input  slot_rsp_t        slot_response   [Slots],
    output logic [Slots-1:0] slot_needs_clock,

    output logic        config_start,
    output logic        config_valid,
    output logic        config_finish,
    output logic        config_slot,
    output logic [31:0] config_data,
    input  logic        config_done,
    input  logic        config_error,

    output logic        generating,
    output logic [15:0] levels    [5]
);

  /* verilator lint_off UNUSEDSIGNAL */  // response codes are constant
  axil_rsp_t axil;
  /* verilator lint_on UNUSEDSIGNAL */
  client_beat_t client_rx[Ports], client_tx[Ports];
  line_beat_t line_tx;
  logic client_clocks[Ports];
  logic [Ports-1:0] client_ready;
  levels_t rows;

  for (genvar port = 0; port < Ports; port++) begin : gen_port
    assign client_clocks[port] = client_clk;
    assign client_rx[port] = '{
            valid: client_rx_valid[port],
            last: client_rx_last[port],
            error: 1'b0,
            keep: client_rx_keep[port],
            data: client_rx_data[port]
        };
    assign client_ready[port] = client_tx_ready[port];
    assign client_tx_valid[port] = client_tx[port].valid;
    assign client_tx_last[port] = client_tx[port].last;
    assign client_tx_error[port] = client_tx[port].error;
    assign client_tx_keep[port] = client_tx[port].keep;
    assign client_tx_data[port] = client_tx[port].data;
  end

  qt_shell u_shell (
      .clk_i(clk),
      .rst_i(rst),
      .tick_i(tick),
      .axil_i('{
          awvalid: write_valid,
          awaddr: address,
          wvalid: write_valid,
          wdata: write_data,
          bready: 1'b1,
          arvalid: read_valid,
          araddr: address,
          rready: 1'b1
      }),
      .axil_o(axil),
      .client_rx_clk_i(client_clocks),
      .client_rx_i(client_rx),
      .client_tx_clk_i(client_clocks),
      .client_tx_o(client_tx),
      .client_tx_ready_i(client_ready),
      .client_carrier_o(client_carrier),
      .line_rx_i('{
          valid: line_rx_valid,
          last: line_rx_last,
          error: 1'b0,
          keep: line_rx_keep,
          data: line_rx_data
      }),
      .line_tx_o(line_tx),
      .line_tx_ready_i(line_tx_ready),
      .slot_o(slot_request),
      .slot_i(slot_response),
      .slot_needs_clock_o(slot_needs_clock),
      .config_o({config_start, config_valid, config_finish, config_slot, config_data}),
      .config_i('{done: config_done, error: config_error}),
      .generating_o(generating),
      .levels_o(rows)
  );

  assign write_ready = axil.awready && axil.wready;
  assign {read_ready, write_done, read_done} = {axil.arready, axil.bvalid, axil.rvalid};
  assign read_data = axil.rdata;
  assign {line_tx_valid, line_tx_last, line_tx_error} = {line_tx.valid, line_tx.last, line_tx.error};
  assign line_tx_keep = line_tx.keep;
  assign line_tx_data = line_tx.data;
  assign levels = '{
          16'(rows.ingress), 16'(rows.to_send), 16'(rows.received), 16'(rows.verified), 16'(rows.egress)
      };

endmodule
