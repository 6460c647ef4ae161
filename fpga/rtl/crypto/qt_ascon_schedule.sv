// Carries each lane's turn round the ring beside its state, and plans the lane's next turn.
module qt_ascon_schedule
  import qt_slot_pkg::*;
  import qt_ascon_pkg::*;
(
  input logic clk_i,
  input logic rst_i,

  input logic   write_i,
  input row_t   write_row_i,
  input shape_t shape_i,

  /* verilator lint_off UNUSEDSIGNAL */
  input  start_t start_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic   started_o,

  // By stage, from -Lead: the turn that is there now, and the one that will be next.
  output turn_t turn_o[Lead+Stages],
  output turn_t next_o[Lead+Stages],

  output report_t report_o
);

  // The next turn is planned in the three cycles before it enters at stage -Lead.
  localparam int Planned = Stages - 1;
  // Results are reported from TagStage, once the last block's can be read.
  localparam int ReportCycles = 3;

  row_t wanted_q, fetched_q;
  logic arrived_q;
  shape_t shape;
  /* verilator lint_off UNUSEDSIGNAL */
  turn_t ending;
  /* verilator lint_on UNUSEDSIGNAL */
  turn_t previous, planned;
  report_t report, reports_q[ReportCycles];

  always_ff @(posedge clk_i) begin
    wanted_q  <= turn_o[Planned-2].row + 1'b1;
    fetched_q <= wanted_q;
    arrived_q <= wanted_q != write_row_i;
  end

  qt_ram #(.data_t(shape_t), .Depth(Rows)) u_shapes (
    .write_clk_i(clk_i),
    .write_i,
    .write_row_i,
    .data_i     (shape_i),
    .erase_i    (1'b0),
    .clear_i    (1'b0),
    .read_clk_i (clk_i),
    .read_i     (wanted_q != write_row_i),
    .read_row_i (wanted_q),
    .data_o     (shape)
  );

  assign previous = turn_o[Planned];

  always_comb begin
    planned       = previous;
    planned.bytes = '0;
    planned.pads  = 1'b0;
    if (previous.work == Free) begin
      planned.work = Free;
    end else if (previous.work == Associate && previous.bytes[6]) begin
      planned.work = PadAssociated;
      planned.pads = 1'b1;
    end else if (!arrived_q) begin
      planned.work = Wait;
    end else begin
      planned.row = fetched_q;
      case (shape.kind)
        Header: begin
          planned.work  = Associate;
          planned.bytes = shape.bytes;
          planned.pads  = shape.bytes != '0;
        end
        Payload: begin
          planned.work   = Crypt;
          planned.bytes  = shape.bytes;
          planned.pads   = 1'b1;
          planned.padded = !shape.bytes[6];
        end
        default: begin
          planned.work = Finish;
          planned.pads = !previous.padded;
        end
      endcase
    end
  end

  assign ending = turn_o[Lead+TagStage];
  assign started_o = start_i.valid && ending.work inside {Free, Finish};

  always_comb begin
    next_o[0] = planned;
    for (int n = 1; n < Lead + Stages; n++) next_o[n] = turn_o[n-1];
    if (started_o) begin
      next_o[Lead+TagStage+1] = '{
          work: Start,
          number: start_i.number,
          ticket: start_i.ticket,
          row: start_i.row - 1'b1,
          default: '0
      };
    end else if (ending.work == Finish) begin
      next_o[Lead+TagStage+1].work = Free;
    end
  end

  assign report = '{
          valid: ending.work inside {Associate, Crypt, Finish},
          first: ending.work == Associate,
          ticket: ending.ticket,
          progress: '{finished: ending.work == Finish, next_row: ending.row + 1'b1}
      };
  assign report_o = reports_q[ReportCycles-1];

  always_ff @(posedge clk_i) begin
    for (int n = 0; n < Lead + Stages; n++) turn_o[n] <= next_o[n];
    reports_q[0] <= report;
    for (int n = 1; n < ReportCycles; n++) reports_q[n] <= reports_q[n-1];
    // The reports empty within ResetCycles.
    if (rst_i) for (int n = 0; n < Lead + Stages; n++) turn_o[n].work <= Free;
  end

endmodule
