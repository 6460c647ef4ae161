// Sends each cell of one direction to the slot that holds its key, and takes it back.
//
// Modules differ in latency, so a cell for the other slot waits until this one is empty. That keeps
// cells in order.
module qt_slot_router
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic               clk_i,
    input logic               rst_i,
    input logic [Numbers-1:0] slot_of_i,

    input  beat_t beat_i,
    output logic  ready_o,

    output beat_t            slot_beat_o,
    output logic [Slots-1:0] slot_valid_o,
    input  logic [Slots-1:0] slot_ready_i,
    input  beat_t            slot_beat_i [Slots],

    output beat_t    beat_o,
    output cell_id_t id_o     // with each beat_o
);

  localparam int unsigned CellsInside = 32;

  logic valid, ready, slot_q, wanted_slot, open, enters, leaves, unused_valid, unused_ready;
  logic [$clog2(CellsInside):0] inside_q, unused_level;
  cell_id_t id, oldest_id;

  qt_spill #(.data_t(beat_t)) u_spill (
      .clk_i,
      .rst_i,
      .valid_i(beat_i.valid),
      .ready_o,
      .data_i (beat_i),
      .valid_o(valid),
      .ready_i(ready),
      .data_o (slot_beat_o)
  );

  assign id = header_id(slot_beat_o.data[$bits(header_t)-1:0]);
  assign wanted_slot = slot_of_i[id.number];
  assign open = slot_beat_o.kind != Header
      || (wanted_slot == slot_q && !inside_q[$clog2(CellsInside)]);
  assign ready = open && slot_ready_i[slot_q];
  assign slot_valid_o = Slots'(valid && open) << slot_q;

  assign enters = valid && ready && slot_beat_o.kind == Header;
  assign leaves = slot_beat_i[slot_q].valid && slot_beat_i[slot_q].kind != Payload;

  // The identity is queued a cycle late, which no module's latency undercuts.
  logic entered_q;
  cell_id_t entered_id_q;

  always_ff @(posedge clk_i) begin
    entered_q <= enters;
    entered_id_q <= id;
    inside_q <= inside_q + $bits(inside_q)'(entered_q) - $bits(inside_q)'(leaves);
    if (valid && slot_beat_o.kind == Header && inside_q == '0) slot_q <= wanted_slot;
    beat_o.valid <= 1'b0;
    if (slot_beat_i[slot_q].valid) {beat_o, id_o} <= {slot_beat_i[slot_q], oldest_id};
    if (rst_i) {entered_q, inside_q, slot_q} <= '0;
    if (rst_i) beat_o <= '0;
  end

  qt_fifo #(.data_t(cell_id_t), .Depth(CellsInside)) u_ids (
      .clk_i,
      .rst_i,
      .valid_i(entered_q),
      .ready_o(unused_ready),
      .data_i (entered_id_q),
      .valid_o(unused_valid),
      .ready_i(leaves),
      .data_o (oldest_id),
      .level_o(unused_level)
  );

endmodule
