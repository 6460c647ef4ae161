// Ascon-AEAD128 for one direction of a slot.
//
// Each block of a cell depends on the one before, so one cell can go no faster than four bytes a
// clock. Sixteen cells therefore pass at once, as lanes that follow each other round one ring of
// sixteen stages. A turn of the ring is 32 rounds and absorbs one beat. Lanes need no multiplexers,
// since each comes to the data in its turn.
//
// Beats wait in one buffer in the order of their arrival, results in the same rows of another, and
// a cell takes whichever lane is free. So no mix of sizes leaves a lane idle while a cell waits.
module qt_ascon_stream
  import qt_slot_pkg::*;
  import qt_ascon_pkg::*;
#(
  parameter direction_e Direction = Transmit
) (
  input  logic        clk_i,
  input  logic        rst_i,
  input  logic        key_write_i,
  input  logic [1:0]  key_number_i,
  input  block_t      key_i,
  input  stream_req_t req_i,
  output stream_rsp_t rsp_o
);

  logic write, read, started;
  row_t write_row, read_row;
  shape_t shape;
  start_t start;
  ticket_t oldest;
  report_t report;
  turn_t turn[Lead+Stages], next[Lead+Stages];
  state_t state[Stages];
  block_t [Blocks-1:0] results;
  block_t keys_q[4];

  assign shape = '{kind: req_i.beat.kind, bytes: req_i.beat.bytes};

  always_ff @(posedge clk_i) if (key_write_i) keys_q[key_number_i] <= key_i;

  qt_ascon_intake u_intake (
    .clk_i,
    .rst_i,
    .valid_i    (req_i.beat.valid),
    .kind_i     (req_i.beat.kind),
    .number_i   (req_i.number),
    .nonce_i    (req_i.nonce),
    .ready_o    (rsp_o.ready),
    .write_o    (write),
    .write_row_o(write_row),
    .start_o    (start),
    .started_i  (started),
    .read_row_i (read_row),
    .oldest_i   (oldest)
  );

  qt_ascon_schedule u_schedule (
    .clk_i,
    .rst_i,
    .write_i    (write),
    .write_row_i(write_row),
    .shape_i    (shape),
    .start_i    (start),
    .started_o  (started),
    .turn_o     (turn),
    .next_o     (next),
    .report_o   (report)
  );

  for (genvar s = 0; s < Stages; s++) begin : gen_stage
    localparam int Block = s / StagesPerBlock;
    localparam logic [3:0] Round = 4'(4 + 2 * (s % StagesPerBlock));
    // The first four of twelve rounds run where rounds 8 to 11 otherwise do.
    localparam bit OpensFinish = s inside {FinishStage, FinishStage + 1};
    localparam bit OpensStart = s inside {StartStage, StartStage + 1};

    /* verilator lint_off UNUSEDSIGNAL */
    turn_t coming;
    /* verilator lint_on UNUSEDSIGNAL */
    logic clear_q, run_q;
    logic [3:0] round_q;
    state_t absorbed, addend_q;

    assign coming = next[Lead+s];

    always_ff @(posedge clk_i) begin
      clear_q <= coming.work == Free || s == TagStage && coming.work == Finish;
      round_q <= OpensFinish && coming.work == Finish || OpensStart && coming.work == Start
          ? Round - 4'd8 : Round;

      // The permutation follows the padding of associated data, but not that of the payload.
      case (coming.work)
        Start: run_q <= s >= StartStage;
        Associate, PadAssociated: run_q <= coming.pads && coming.bytes[6:4] + 4'd1 > 4'(Block);
        Crypt: run_q <= coming.bytes[6:4] > 3'(Block);
        Finish: run_q <= s >= FinishStage && s < TagStage;
        default: run_q <= 1'b0;
      endcase
    end

    // The key enters before and after each run of twelve rounds.
    if (s == StartStage - 1) begin : gen_initial_state
      always_ff @(posedge clk_i) begin
        addend_q <= started ? {start.nonce, keys_q[start.number], InitialValue} : '0;
      end
    end else if (s == Stages - 1) begin : gen_after_start
      always_ff @(posedge clk_i) begin
        addend_q <= coming.work == Start ? {keys_q[coming.number], 192'b0} : '0;
        // This bit separates the associated data from the payload.
        if (coming.work inside {Associate, PadAssociated}) addend_q[4][63] <= !coming.bytes[6];
      end
    end else if (s == FinishStage - 1) begin : gen_before_finish
      always_ff @(posedge clk_i) begin
        addend_q <= coming.work == Finish ? {64'b0, keys_q[coming.number], 128'b0} : '0;
      end
    end else if (s == TagStage - 1) begin : gen_after_finish
      always_ff @(posedge clk_i) begin
        addend_q <= coming.work == Finish ? {keys_q[coming.number], 192'b0} : '0;
      end
    end else begin : gen_no_key
      assign addend_q = '0;
    end

    if (s % StagesPerBlock == 0) begin : gen_block
      qt_ascon_block #(.Index(Block), .Decrypts(Direction == Receive)) u_block (
        .clk_i,
        .write_i    (write),
        .write_row_i(write_row),
        .data_i     (req_i.beat.data[$bits(block_t)*Block+:$bits(block_t)]),
        .fetched_i  (turn[Lead+s-2]),
        .padded_i   (turn[Lead+s-1]),
        .absorbed_i (turn[Lead+s]),
        .state_i    (state[s]),
        .state_o    (absorbed),
        .read_i     (read),
        .read_row_i (read_row),
        .data_o     (results[Block])
      );
    end else begin : gen_no_block
      assign absorbed = state[s];
    end

    qt_ascon_stage u_stage (
      .clk_i,
      .clear_i    (clear_q),
      .run_i      (run_q),
      .constants_i({round_constant(round_q | 4'd1), round_constant(round_q)}),
      .state_i    (absorbed),
      .addend_i   (addend_q),
      .state_o    (state[(s+1)%Stages])
    );
  end

  qt_ascon_outlet u_outlet (
    .clk_i,
    .rst_i,
    .write_i    (write),
    .write_row_i(write_row),
    .shape_i    (shape),
    .report_i   (report),
    .oldest_o   (oldest),
    .read_o     (read),
    .read_row_o (read_row),
    .data_i     (results),
    .pause_i    (req_i.pause),
    .beat_o     (rsp_o.beat)
  );

endmodule
