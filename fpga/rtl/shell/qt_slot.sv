// The shell's side of one partition: a register each way, and the decoupler.
//
// While the partition is not coupled its outputs may be anything, and none of it gets past here.
// A module that hangs is cut off too, and each of its cells is answered for it with an abort.
// A slot under test exchanges beats with the test port alone; any other, with the datapath alone.
module qt_slot
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic        clk_i,
    input logic        rst_i,
    input logic        erasing_i,
    input logic        wipe_i,
    input slot_state_e state_i,

    input  logic        key_valid_i,
    input  key_req_t    key_i,
    output logic        key_ready_o,
    output logic [31:0] identity_o,
    output logic        hung_o,
    output logic        wiping_o,

    // By direction.
    input  logic [1:0] valid_i,
    output logic [1:0] ready_o,
    input  beat_t      beat_i      [2],
    input  logic [1:0] pause_i,
    output beat_t      beat_o      [2],

    input  logic [1:0]   test_valid_i,
    output logic [1:0]   test_ready_o,
    input  beat_t        test_beat_i,
    input  logic [127:0] test_nonce_i,
    output logic [1:0]   test_result_o,  // beat_o holds a result, though it is not valid

    output slot_req_t req_o,
    input  slot_rsp_t rsp_i,
    output logic      needs_clock_o
);

  logic coupled_q, testing_q, in_service_q, resetting_q;
  logic [1:0] active, timed_out;
  logic [$clog2(IdleCycles):0] linger_q;
  key_req_t key_q;

  always_ff @(posedge clk_i) begin
    coupled_q <= state_i inside {SlotStateTesting, SlotStateReady, SlotStateClosing} && !rst_i;
    testing_q <= state_i == SlotStateTesting;
    // A slot that closes after a test must not pass what is left of it to the datapath.
    in_service_q <= state_i == SlotStateReady || (state_i == SlotStateClosing && in_service_q);
    resetting_q <= state_i == SlotStateResetting;
    if (key_valid_i) key_q <= key_i;
    if (key_q.valid || rst_i) key_q <= '0;
    hung_o <= coupled_q && (hung_o || |timed_out);
    key_ready_o <= coupled_q && rsp_i.key_ready;
    identity_o <= coupled_q ? rsp_i.identity : '0;

    if (resetting_q || key_valid_i || |active || (coupled_q && !key_ready_o)) begin
      linger_q <= $bits(linger_q)'(IdleCycles + 4);
    end else if (linger_q != '0) begin
      linger_q <= linger_q - 1'b1;
    end
    if (rst_i) linger_q <= '0;
  end

  slot_req_t request;

  assign request.reset = !coupled_q;
  assign request.key = key_q;
  assign needs_clock_o = linger_q != '0 || erasing_i;

  // A partition that is being rewritten must see no strobe.
  qt_wiper u_wiper (
      .clk_i,
      .wipe_i (wipe_i && !(state_i inside {SlotStateLoading, SlotStateChecking})),
      .keyed_i(key_valid_i && !rst_i),
      .rsp_i,
      .req_i  (request),
      .req_o,
      .busy_o (wiping_o)
  );

  for (genvar way = 0; way < 2; way++) begin : gen_direction
    stream_req_t request_q;
    logic ready, offered, returns, aborts, taken, leaves;
    // Until a test key has replaced it, the module may hold a key that a reset left behind.
    logic test_key_sent_q, test_keyed_q;
    logic mid_cell_q;
    logic [6:0] owed_q;  // cells that have gone in whole, and not come out
    logic [$clog2(HangCycles):0] silence_q;

    header_t header;
    logic [127:0] nonce;

    assign header = beat_i[way].data[$bits(header_t)-1:0];
    assign nonce = header_nonce(header);
    assign ready = !request_q.beat.valid || rsp_i.stream[way].ready || hung_o;
    assign ready_o[way] = ready && in_service_q;
    assign test_ready_o[way] = ready && test_keyed_q;
    assign offered = (test_keyed_q && test_valid_i[way]) || (in_service_q && valid_i[way]);
    assign returns = coupled_q && !hung_o && rsp_i.stream[way].beat.valid;
    assign aborts = hung_o && owed_q != '0 && !beat_o[way].valid && !request_q.pause;
    assign timed_out[way] = silence_q[$clog2(HangCycles)];
    assign request.stream[way] = request_q;

    assign taken = request_q.beat.valid && ready;
    assign leaves = (beat_o[way].valid || test_result_o[way]) && beat_o[way].kind != Payload;
    assign active[way] = offered || request_q.beat.valid || mid_cell_q || owed_q != '0;

    always_ff @(posedge clk_i) begin
      if (key_q.valid && key_q.direction == direction_e'(way)) test_key_sent_q <= 1'b1;
      test_keyed_q <= test_key_sent_q && rsp_i.key_ready && !key_valid_i && !key_q.valid;
      if (state_i != SlotStateTesting || rst_i) {test_key_sent_q, test_keyed_q} <= '0;

      if (ready && offered) begin
        request_q.beat <= testing_q ? test_beat_i : beat_i[way];
        request_q.number <= testing_q ? '0 : header_number(header);
        request_q.nonce <= testing_q ? test_nonce_i : nonce;
      end
      if (ready || !coupled_q) request_q.beat.valid <= offered && coupled_q;
      request_q.pause <= pause_i[way] && in_service_q;

      if (returns) beat_o[way] <= rsp_i.stream[way].beat;
      if (hung_o) beat_o[way].kind <= Abort;
      beat_o[way].valid <= (returns || aborts) && in_service_q;
      test_result_o[way] <= returns && testing_q;

      if (taken) mid_cell_q <= request_q.beat.kind != Trailer;
      owed_q <= owed_q + 7'(taken && request_q.beat.kind == Trailer) - 7'(leaves);
      if (returns || request_q.pause || (ready && owed_q == '0)) silence_q <= '0;
      else silence_q <= silence_q + 1'b1;
      if (!coupled_q) {mid_cell_q, owed_q, silence_q} <= '0;
      if (rst_i) request_q <= '0;
      if (rst_i) beat_o[way] <= '0;
    end
  end

endmodule
