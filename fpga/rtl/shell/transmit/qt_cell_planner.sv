// Decides where cells begin and end, and turns the mux's rows into the steps that assemble them.
//
// A cell closes when it is full, when a change of key waits and a frame has ended, or when no
// frame waits and the line is free. Without a key, frames are dropped here.
(* keep_hierarchy = "yes" *)
module qt_cell_planner
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter int unsigned IdleTicks = 500  // an idle line gets an empty cell this often
) (
    input logic        clk_i,
    input logic        rst_i,
    input logic        tick_i,
    input logic [13:0] cell_limit_bytes_i,

    input  send_key_t key_i,
    output logic      opens_o,           // takes key_i.next
    output logic      between_frames_o,  // the key may change now

    input  logic row_valid_i,
    output logic row_ready_o,
    input  row_t row_i,

    input  logic             room_i,  // steps may go on for a dozen cycles after this falls
    output step_t            step_o,
    output logic [Ports-1:0] read_o,  // a cycle ahead of step_o
    output logic [Ports-1:0] advance_o,
    output count_t           dropped_o
);

  localparam int unsigned FramingWords = HeaderWords + TagWords + FcsWords;

  typedef enum logic [1:0] {
    Idle,
    Resume,  // writes the header of a frame's next piece
    Fill,
    Close
  } state_e;

  state_e state_q, state_d;
  logic mid_frame_q, announce_q, line_free, may_open, closed_q;
  logic [3:0] start_q;  // words of this row that the cell before took
  cell_words_t limit_q, room_q;
  logic [$clog2(IdleTicks+1)-1:0] idle_ticks_q;

  logic roomy_q;  // otherwise the room fits in six bits, which keeps the loop below short
  logic drops, copies, fits, must_close;
  word_count_t wanted, taken;

  assign wanted = row_i.words - 5'(start_q);
  // A row that was begun in the cell before always meets a roomy cell.
  assign fits = roomy_q || room_q[5:0] >= 6'(row_i.words);
  assign taken = fits ? wanted : room_q[4:0];
  // A new record needs its header and a word of data.
  assign must_close = (!roomy_q && room_q[5:1] == '0 && !(mid_frame_q && room_q[0]))
      || (!mid_frame_q && (key_i.switch_pending || !key_i.sending));

  assign between_frames_o = state_q == Idle && !mid_frame_q;
  assign drops = state_q == Idle && !key_i.sending && row_valid_i
      && (mid_frame_q || !key_i.switch_pending);
  assign opens_o = state_q == Idle && key_i.sending && (mid_frame_q || !key_i.switch_pending)
      && (row_valid_i || announce_q) && may_open && room_i;
  assign copies = state_q == Fill && row_valid_i && !must_close && room_i;
  assign row_ready_o = drops || (copies && fits);

  always_comb begin
    state_d = state_q;
    unique case (state_q)
      Idle:   if (opens_o) state_d = mid_frame_q ? Resume : Fill;
      Resume: state_d = Fill;
      Fill:   if (must_close || (!row_valid_i && line_free && !closed_q && room_i)) state_d = Close;
      Close:  state_d = Idle;
    endcase
  end

  always_ff @(posedge clk_i) begin
    state_q <= state_d;
    limit_q <= cell_limit_bytes_i[13:2];
    if (32'(cell_limit_bytes_i) > MaxCellBytes) limit_q <= 12'(MaxCellBytes / 4);
    if (32'(cell_limit_bytes_i) < LowestCellLimitBytes) limit_q <= 12'(LowestCellLimitBytes / 4);

    roomy_q <= state_q == Idle || 32'(room_q) >= 2 * BeatWords;
    if (state_q == Idle) room_q <= limit_q - 12'(FramingWords + 1);
    else if (state_q == Resume) room_q <= room_q - 1'b1;
    else if (copies) room_q <= fits ? room_q - 12'(wanted) : '0;

    if (drops || copies) begin
      mid_frame_q <= !(row_ready_o && row_i.last);
      start_q <= row_ready_o ? '0 : start_q + room_q[3:0];
    end

    if (opens_o) idle_ticks_q <= '0;
    else if (tick_i && !announce_q) idle_ticks_q <= idle_ticks_q + 1'b1;
    announce_q <= !opens_o && (announce_q || key_i.switched || 32'(idle_ticks_q) == IdleTicks);

    read_o <= copies ? Ports'(1) << row_i.port : '0;
    advance_o <= row_ready_o ? Ports'(1) << row_i.port : '0;
    dropped_o <= count_of(drops && row_i.last, row_i.port);

    if (rst_i) begin
      state_q <= Idle;
      {mid_frame_q, announce_q, start_q, idle_ticks_q, read_o, advance_o, dropped_o} <= '0;
    end
  end

  // A step takes two cycles to make, because a record's header depends on how much of it fits.
  step_t draft_q;
  frame_bytes_t frame_bytes_q, room_bytes_q;
  logic starts_frame_q;
  cell_words_t used_q;
  word_count_t padding;

  assign padding = 32'(used_q) < MinPayloadWords ? 5'(MinPayloadWords) - used_q[4:0] : '0;

  always_ff @(posedge clk_i) begin
    draft_q.valid <= (opens_o || copies || state_q inside {Resume, Close}) && !rst_i;
    draft_q.opens <= state_q == Idle;
    draft_q.closes <= state_q == Close;
    draft_q.from_row <= state_q == Fill;
    draft_q.with_head <= state_q inside {Idle, Resume} || (state_q == Fill && !mid_frame_q);
    draft_q.head <= VersionWord;
    draft_q.port <= row_i.port;
    draft_q.start <= state_q == Fill ? start_q : '0;
    draft_q.count <= state_q == Fill ? taken : 5'd1;
    if (state_q == Idle) draft_q.id <= key_i.next;
    starts_frame_q <= !mid_frame_q;
    frame_bytes_q <= row_i.bytes_left - (mid_frame_q ? {8'b0, start_q, 2'b0} : 14'd4);
    room_bytes_q <= {room_q - 1'b1, 2'b0};

    step_o <= draft_q;
    if (draft_q.closes) step_o.count <= padding;
    if (draft_q.valid) used_q <= (draft_q.opens ? '0 : used_q) + 12'(draft_q.count);
    if (!draft_q.opens) begin
      step_o.head <= swap32(record_t'{
          port: 8'(draft_q.port),
          reserved: '0,
          last: frame_bytes_q <= room_bytes_q,
          first: starts_frame_q,
          bytes: 16'(frame_bytes_q <= room_bytes_q ? frame_bytes_q : room_bytes_q)
      });
    end
    if (rst_i) step_o.valid <= 1'b0;
  end

  cell_words_t closed_words_q;

  always_ff @(posedge clk_i) begin
    closed_q <= draft_q.closes && !rst_i;
    closed_words_q <= used_q + 12'(padding);
  end

  qt_line_credit u_credit (
      .clk_i,
      .rst_i,
      .closed_i       (closed_q),
      .payload_words_i(closed_words_q),
      .line_free_o    (line_free),
      .may_open_o     (may_open)
  );

endmodule
