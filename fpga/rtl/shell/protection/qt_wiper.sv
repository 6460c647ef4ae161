// Overwrites all that a module holds, through its usual interface: zeros over each key, then cells
// of zeros both ways. It gives up on a module that hangs.
module qt_wiper
  import qt_slot_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic wipe_i,   // the module has been in reset for ResetCycles
    input logic keyed_i,  // the module gets a key

    /* verilator lint_off UNUSEDSIGNAL */  // only the handshakes matter
    input  slot_rsp_t rsp_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  slot_req_t req_i,  // while wipe_i, a reset and zeros
    output slot_req_t req_o,
    output logic      busy_o
);

  /* verilator lint_off PROCASSINIT */
  logic dirty_q = 1'b0;  // as in qt_guard
  /* verilator lint_on PROCASSINIT */
  logic offers_key_q, keyed_q;
  logic [$clog2(Keys):0] keys_q;
  logic [$clog2(HangCycles):0] silence_q;
  logic [1:0] offers, moves, finished;
  kind_e kinds[2];

  always_ff @(posedge clk_i) begin
    busy_o <= wipe_i && dirty_q;
    if (keyed_i) dirty_q <= 1'b1;
    if (busy_o) begin
      offers_key_q <= rsp_i.key_ready && !offers_key_q && 32'(keys_q) != Keys;
      if (offers_key_q) keys_q <= keys_q + 1'b1;
      if (rsp_i.key_ready && 32'(keys_q) == Keys) keyed_q <= 1'b1;
      silence_q <= offers_key_q || |moves ? '0 : silence_q + 1'b1;
      if (wipe_i && (&finished || silence_q[$clog2(HangCycles)])) dirty_q <= 1'b0;
    end else begin
      {offers_key_q, keyed_q, keys_q, silence_q} <= '0;
    end
  end

  for (genvar way = 0; way < 2; way++) begin : gen_direction
    logic [$clog2(WipeCellBeats)-1:0] beat_q;
    logic [$clog2(WipeCells):0] sent_q, returned_q;
    kind_e kind_q;
    logic taken, returns;

    assign offers[way] = keyed_q && 32'(sent_q) != WipeCells;
    assign finished[way] = 32'(returned_q) == WipeCells;
    assign taken = offers[way] && rsp_i.stream[way].ready;
    assign returns = keyed_q && !finished[way] && rsp_i.stream[way].beat.valid
        && rsp_i.stream[way].beat.kind == Trailer;
    assign moves[way] = taken || returns;
    assign kinds[way] = kind_q;

    always_ff @(posedge clk_i) begin
      if (taken) begin
        case (kind_q)
          Header: kind_q <= Payload;
          Payload: {kind_q, beat_q} <= {&beat_q ? Trailer : Payload, beat_q + 1'b1};
          default: {kind_q, sent_q} <= {Header, sent_q + 1'b1};
        endcase
      end
      if (returns) returned_q <= returned_q + 1'b1;
      if (!busy_o) begin
        kind_q <= Header;
        {beat_q, sent_q, returned_q} <= '0;
      end
    end
  end

  always_comb begin
    req_o = req_i;
    if (busy_o) begin
      req_o.reset = 1'b0;
      req_o.key.valid = offers_key_q;
      req_o.key.direction = direction_e'(keys_q[2]);
      req_o.key.number = keys_q[1:0];
      for (int way = 0; way < 2; way++) begin
        req_o.stream[way].beat.valid = offers[way];
        req_o.stream[way].beat.kind = kinds[way];
        req_o.stream[way].beat.bytes = 7'(BeatBytes);
      end
    end
  end

endmodule
