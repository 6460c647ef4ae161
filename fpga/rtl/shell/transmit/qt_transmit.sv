// From the clients to the line: ingress buffers, mux, packer, the way through a slot, and framer.
module qt_transmit
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic        clk_i,
    input logic        rst_i,
    input logic        halt_i,    // resets all from the packer on, so frames are still counted
    input logic        closed_i,
    input logic        tick_i,
    input address_t    destination_i,
    input address_t    source_i,
    input logic [13:0] cell_limit_bytes_i,

    input logic         client_clk_i[Ports],
    input logic         client_rst_i[Ports],
    input client_beat_t client_i    [Ports],

    input  send_key_t          key_i,
    input  logic [Numbers-1:0] slot_of_i,
    output logic               opens_o,
    output logic               between_frames_o,
    output key_use_t           sent_o,

    output beat_t            slot_beat_o,
    output logic [Slots-1:0] slot_valid_o,
    input  logic [Slots-1:0] slot_ready_i,
    input  beat_t            slot_beat_i [Slots],
    output logic             pause_o,

    output line_beat_t line_o,
    input  logic       line_ready_i,

    output count_t     arrived_o,  // the amount is the frame's bytes
    output fate_e      fate_o,
    output count_t     dropped_o,
    output count_t     cell_o,     // the amount is the cell's bytes
    output logic [9:0] ingress_level_o,
    output logic [9:0] cell_level_o
);

  logic [Ports-1:0] arrival_valid, arrival_ready, read, advance;
  arrival_t arrivals[Ports], seen;
  words_t rows[Ports];
  logic [9:0] levels[Ports];

  for (genvar port = 0; port < Ports; port++) begin : gen_port
    qt_ingress u_ingress (
        .client_clk_i   (client_clk_i[port]),
        .client_rst_i   (client_rst_i[port]),
        .client_i       (client_i[port]),
        .clk_i,
        .rst_i,
        .closed_i,
        .arrival_valid_o(arrival_valid[port]),
        .arrival_ready_i(arrival_ready[port]),
        .arrival_o      (arrivals[port]),
        .read_i         (read[port]),
        .advance_i      (advance[port]),
        .row_o          (rows[port]),
        .level_o        (levels[port])
    );
  end

  qt_maximum #(.Inputs(Ports), .Width(10)) u_fullest (
      .clk_i,
      .rst_i,
      .values_i (levels),
      .maximum_o(ingress_level_o)
  );

  logic seen_valid, row_valid, row_ready, room, ready;
  port_t seen_port;
  row_t row;
  step_t step;
  beat_t clear, encrypted;
  cell_id_t id;

  qt_mux u_mux (
      .clk_i,
      .rst_i,
      .arrival_valid_i(arrival_valid),
      .arrival_ready_o(arrival_ready),
      .arrival_i      (arrivals),
      .seen_valid_o   (seen_valid),
      .seen_port_o    (seen_port),
      .seen_o         (seen),
      .row_valid_o    (row_valid),
      .row_ready_i    (row_ready),
      .row_o          (row)
  );

  assign arrived_o = count_of(seen_valid, seen_port, 32'(seen.bytes));
  assign fate_o = seen.fate;

  qt_cell_planner u_planner (
      .row_valid_i(row_valid),
      .row_ready_o(row_ready),
      .row_i      (row),
      .room_i     (room),
      .step_o     (step),
      .read_o     (read),
      .advance_o  (advance),
      .*
  );

  qt_packer u_packer (
      .rst_i  (halt_i),
      .step_i (step),
      .rows_i (rows),
      .room_o (room),
      .beat_o (clear),
      .ready_i(ready),
      .*
  );

  qt_slot_router u_router (
      .rst_i  (halt_i),
      .beat_i (clear),
      .ready_o(ready),
      .beat_o (encrypted),
      .id_o   (id),
      .*
  );

  assign sent_o = '{valid: encrypted.valid && encrypted.kind != Payload, number: id.number};

  qt_framer u_framer (
      .beat_i (encrypted),
      .id_i   (id),
      .sent_o (cell_o),
      .level_o(cell_level_o),
      .*
  );

endmodule
