// Rigs for the blocks from the clients to the line. beats.py has the layout of the streams' beats.

// Each beat on `command` reads a row, frees it, or both.
module qt_ingress_rig
  import qt_shell_pkg::*;
;
  logic clk, far_clk, rst, read, advance, reading_q;
  logic [9:0] level;

  qt_stream #(1 + 8 + 64) client ();
  qt_stream #($bits(arrival_t)) arrivals ();
  qt_stream #(2) command ();
  qt_stream #(512) rows ();

  assign {client.tready, command.tready, arrivals.tlast, rows.tlast} = '1;

  assign {read, advance} = command.tvalid ? command.tdata : '0;

  always_ff @(posedge clk) {rows.tvalid, reading_q} <= {reading_q, read};

  qt_ingress u_ingress (
      .client_clk_i(far_clk), .client_rst_i(rst),
      .client_i({client.tvalid, client.tlast, client.tdata}),
      .clk_i(clk), .rst_i(rst), .closed_i(1'b0),
      .arrival_valid_o(arrivals.tvalid), .arrival_ready_i(arrivals.tready),
      .arrival_o(arrivals.tdata), .read_i(read), .advance_i(advance),
      .row_o(rows.tdata), .level_o(level)
  );
endmodule

// Mux, planner and packer. In place of ingress buffers, each word tells its port, row and lane.
module qt_packer_rig
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
;
  logic clk, rst, sending, opens, between_frames, seen_valid, row_valid, row_ready, room;
  logic [13:0] limit;
  logic [31:0] pn_q, dropped_q, rows_q;
  address_t source, destination;
  logic [Ports-1:0] valid, ready, read, advance;
  arrival_t arrivals[Ports], seen;
  words_t rows[Ports];
  port_t seen_port;
  row_t row;
  step_t step;
  count_t dropped;
  beat_t beat;

  qt_stream #($bits(beat_t) - 1) out ();

  for (genvar port = 0; port < Ports; port++) begin : gen_port
    logic [15:0] row_q, fetched_q;
    logic reading_q;

    qt_stream #($bits(arrival_t)) in ();
    assign {valid[port], arrivals[port], in.tready} = {in.tvalid, in.tdata, ready[port]};

    always_ff @(posedge clk) begin
      row_q <= rst ? '0 : row_q + 16'(advance[port]);
      {reading_q, fetched_q} <= {read[port], row_q};
      if (reading_q) begin
        for (int n = 0; n < BeatWords; n++) rows[port][n] <= {8'(port), fetched_q, 8'(n)};
      end
    end
  end

  always_ff @(posedge clk) begin
    pn_q <= rst ? 1 : pn_q + 32'(opens);
    dropped_q <= rst ? 0 : dropped_q + 32'(dropped.valid);
    rows_q <= rst ? 0 : rows_q + 32'(row_valid && row_ready);
  end

  qt_mux u_mux (
      .clk_i(clk), .rst_i(rst),
      .arrival_valid_i(valid), .arrival_ready_o(ready), .arrival_i(arrivals),
      .seen_valid_o(seen_valid), .seen_port_o(seen_port), .seen_o(seen),
      .row_valid_o(row_valid), .row_ready_i(row_ready), .row_o(row)
  );

  qt_cell_planner u_planner (
      .clk_i(clk), .rst_i(rst), .tick_i(1'b0), .cell_limit_bytes_i(limit),
      .key_i('{sending: sending, next: '{number: 2'd2, pn: pn_q}, default: '0}),
      .opens_o(opens), .between_frames_o(between_frames),
      .row_valid_i(row_valid), .row_ready_o(row_ready), .row_i(row),
      .room_i(room), .step_o(step), .read_o(read), .advance_o(advance), .dropped_o(dropped)
  );

  qt_packer u_packer (
      .clk_i(clk), .rst_i(rst), .destination_i(destination), .source_i(source),
      .step_i(step), .rows_i(rows), .room_o(room), .beat_o(beat), .ready_i(out.tready)
  );

  assign {out.tvalid, out.tdata, out.tlast} = {beat, beat.kind == Trailer};
endmodule

module qt_router_rig
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
;
  logic clk, rst;
  logic [Numbers-1:0] slot_of;
  logic [Slots-1:0] valid, ready;
  beat_t offered, returned[Slots], beat;
  cell_id_t id;

  qt_stream #($bits(beat_t) - 1) in ();
  qt_stream #($bits(cell_id_t) + $bits(beat_t) - 1) out ();

  for (genvar slot = 0; slot < Slots; slot++) begin : gen_slot
    qt_stream #($bits(beat_t) - 1) there (), back ();
    assign {there.tvalid, there.tdata} = {valid[slot], offered[$bits(beat_t)-2:0]};
    assign {there.tlast, ready[slot]} = {offered.kind == Trailer, there.tready};
    assign {returned[slot], back.tready} = {back.tvalid, back.tdata, 1'b1};
  end

  qt_slot_router u_router (
      .clk_i(clk), .rst_i(rst), .slot_of_i(slot_of),
      .beat_i({in.tvalid, in.tdata}), .ready_o(in.tready),
      .slot_beat_o(offered), .slot_valid_o(valid), .slot_ready_i(ready), .slot_beat_i(returned),
      .beat_o(beat), .id_o(id)
  );

  assign {out.tvalid, out.tlast} = {beat.valid, beat.kind == Trailer};
  assign out.tdata = {id, beat[$bits(beat_t)-2:0]};
endmodule

module qt_framer_rig
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
;
  logic clk, rst, pause;
  logic [9:0] level;
  logic [31:0] bytes_q;
  address_t source, destination;
  count_t sent;

  qt_stream #($bits(cell_id_t) + $bits(beat_t) - 1) in ();
  qt_stream #(1 + 64 + 512) line ();

  qt_module_pace u_pace (clk, rst, pause, in.tvalid, in.tlast, in.tready);

  qt_framer u_framer (
      .clk_i(clk), .rst_i(rst), .halt_i(rst), .destination_i(destination), .source_i(source),
      .beat_i({in.tvalid && in.tready, in.tdata[$bits(beat_t)-2:0]}),
      .id_i(in.tdata[$bits(beat_t)-1+:$bits(cell_id_t)]), .pause_o(pause),
      .line_o({line.tvalid, line.tlast, line.tdata}), .line_ready_i(line.tready),
      .sent_o(sent), .level_o(level)
  );

  qt_mac_rules u_rules (clk, rst, line.tvalid, line.tlast, line.tready);

  always_ff @(posedge clk) bytes_q <= rst ? 0 : bytes_q + (sent.valid ? sent.amount : 0);
endmodule
