// A client port's receive buffer: whole frames cross from the MAC's clock to the core's.
//
// The MAC cannot be stalled, so a frame that does not fit is dropped whole. Every frame, kept or
// not, is reported as an arrival. A frame starts at word 1 of a fresh row, and the bytes after its
// end are zeros up to the next word. While the port is closed, the buffer holds only zeros.
(* keep_hierarchy = "yes" *)
module qt_ingress
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic         client_clk_i,
    input logic         client_rst_i,
    input client_beat_t client_i,

    input  logic     clk_i,
    input  logic     rst_i,
    input  logic     closed_i,   // frames that were stored before must never be sent
    output logic     arrival_valid_o,
    input  logic     arrival_ready_i,
    output arrival_t arrival_o,
    input  logic     read_i,     // the oldest row is in row_o two cycles later
    input  logic     advance_i,  // frees it; may come with read_i
    output words_t   row_o,

    output logic [$clog2(IngressRows):0] level_o  // rows of the frames that have arrived
);

  localparam int unsigned RowBits = $clog2(IngressRows);

  logic closed;

  qt_sync u_closed (.clk_i(client_clk_i), .level_i(closed_i), .level_o(closed));

  // Gather beats into a row. The upper half of a row's eighth beat spills into the next row.
  words_t row_q;
  logic [31:0] spill_q;
  logic [10:0] beats_q;  // saturates above the longest frame, and keeps counting within a row
  logic row_full_q, spills_q, ended_q, damaged_q, erased_q;
  frame_bytes_t bytes_q;

  always_ff @(posedge client_clk_i) begin
    {row_full_q, spills_q, ended_q} <= '0;
    if (row_full_q) row_q[0] <= spill_q;
    if (client_i.valid) begin : gather
      logic [63:0] data;
      logic row_ends, saturated;
      data = client_i.data & keep_mask(client_i.keep);
      row_ends = &beats_q[2:0];
      saturated = &beats_q[10:9];
      for (int beat = 0; beat < 8; beat++) begin
        if (beats_q[2:0] == 3'(beat)) begin
          row_q[2*beat+1] <= data[31:0];
          if (beat == 7) spill_q <= data[63:32];
          else row_q[(2*beat+2)%BeatWords] <= data[63:32];
        end
      end
      beats_q <= saturated ? {beats_q[10:3], beats_q[2:0] + 1'b1} : beats_q + 1'b1;
      // A frame of one beat is too short to keep, and must leave the RAM to a spill before it.
      row_full_q <= !saturated && (row_ends || (client_i.last && beats_q != '0));
      if (client_i.last) begin
        beats_q <= '0;
        spills_q <= row_ends && client_i.keep[4];
        ended_q <= 1'b1;
        damaged_q <= client_i.error;
        bytes_q <= {beats_q, 3'b0} + frame_bytes_t'($countones(client_i.keep));
      end
    end
    erased_q <= closed || (erased_q && !ended_q && (client_i.valid || beats_q != '0));
    if (closed) begin
      row_q   <= '0;
      spill_q <= '0;
    end
    if (client_rst_i) {beats_q, row_full_q, spills_q, ended_q, erased_q} <= '0;
  end

  // Store rows, and settle each frame in the cycle of its possible spill.
  logic [RowBits:0] write_q, commit_q, freed, read_row;
  logic spill_due_q, settle_q, overflowed_q, wants_row, has_room_q, report_ready;
  arrival_t ending_q, report;
  logic [15:0] unreported_q;  // drops that found the arrival queue full

  assign wants_row = row_full_q || spill_due_q;

  always_comb begin
    report = ending_q;
    if (!settle_q || (report.fate == Stored && (overflowed_q || (wants_row && !has_room_q)))) begin
      report.fate = Overflowed;
    end
  end

  always_ff @(posedge client_clk_i) begin
    spill_due_q <= spills_q;
    settle_q <= ended_q;
    // A row may be written while this is worked out.
    has_room_q <= 32'($bits(freed)'(write_q - freed)) < IngressRows - 1;
    if (ended_q) begin
      ending_q.bytes <= bytes_q;
      if (32'(bytes_q) < MinFrameBytes || 32'(bytes_q) > MaxFrameBytes) ending_q.fate <= WrongSize;
      else ending_q.fate <= damaged_q ? Damaged : erased_q ? Erased : Stored;
    end
    if (wants_row) begin
      if (has_room_q) write_q <= write_q + 1'b1;
      else overflowed_q <= 1'b1;
    end
    if (settle_q) begin
      overflowed_q <= 1'b0;
      if (report.fate == Stored && report_ready) commit_q <= spill_due_q ? write_q + 1'b1 : write_q;
      else write_q <= commit_q;
      if (!report_ready && !(&unreported_q)) unreported_q <= unreported_q + 1'b1;
    end else if (unreported_q != '0 && report_ready) begin
      unreported_q <= unreported_q - 1'b1;
    end
    if (client_rst_i) {write_q, commit_q, spill_due_q, settle_q, overflowed_q, unreported_q} <= '0;
  end

  qt_cdc_fifo #(.data_t(arrival_t), .Depth(32)) u_arrivals (
      .src_clk_i(client_clk_i),
      .src_rst_i(client_rst_i),
      .valid_i  (settle_q || unreported_q != '0),
      .ready_o  (report_ready),
      .data_i   (report),
      .dst_clk_i(clk_i),
      .dst_rst_i(rst_i),
      .valid_o  (arrival_valid_o),
      .ready_i  (arrival_ready_i),
      .data_o   (arrival_o)
  );

  qt_cdc_counter #(.Width(RowBits + 1)) u_freed (
      .src_clk_i  (clk_i),
      .src_rst_i  (rst_i),
      .increment_i(advance_i),
      .src_count_o(read_row),
      .dst_clk_i  (client_clk_i),
      .dst_count_o(freed)
  );

  words_t fetched;
  logic fetched_q;
  logic [RowBits:0] arrived_rows_q;

  qt_ram #(.data_t(words_t), .Depth(IngressRows), .Erases(1'b1)) u_ram (
      .write_clk_i(client_clk_i),
      .write_i    (wants_row && has_room_q),
      .write_row_i(write_q[RowBits-1:0]),
      .data_i     (row_q),
      .erase_i    (closed),
      .read_clk_i (clk_i),
      .read_i,
      .read_row_i (read_row[RowBits-1:0]),
      .clear_i    (closed_i),
      .data_o     (fetched)
  );

  always_ff @(posedge clk_i) begin
    fetched_q <= read_i;
    if (closed_i) row_o <= '0;
    else if (fetched_q) row_o <= fetched;
    if (arrival_valid_o && arrival_ready_i && arrival_o.fate == Stored) begin
      arrived_rows_q <= arrived_rows_q + $bits(level_o)'((arrival_o.bytes + 14'(4 + 63)) >> 6);
    end
    level_o <= arrived_rows_q - read_row;
    if (rst_i) arrived_rows_q <= '0;
  end

endmodule
