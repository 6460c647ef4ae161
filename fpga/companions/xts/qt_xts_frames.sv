// Takes one frame at a time from either side, so that the tracker sees one order of events.
//
// A frame that is not data waits in its lane for the tracker's verdict. Data flows through, and its
// last word leaves only once the frame is known to be good. A frame of sector data that ends within
// a cipher block is cut back to the block before, and the rest leaves with the next frame.
module qt_xts_frames
  import qt_sata_pkg::*;
  import qt_xts_pkg::*;
(
    input logic clk_i,
    input logic rst_i,    // a link's too
    input logic flush_i,

    input  logic [1:0] valid_i,
    output logic [1:0] ready_o,
    input  word_t      words_i[2],

    output logic      judge_o,
    output logic      whole_o,
    output kind_e     kind_o,
    output fields_t   fields_o,
    input  logic      judged_i,  // a cycle after judge_o
    input  logic      passes_i,
    input  logic      abort_i,   // tell the host
    input  logic      halted_i,
    input  transfer_t transfer_i,
    output logic      data_begins_o,
    output logic      data_ended_o,
    output logic      invites_o,  // the bridge itself asks for more
    output logic      bad_data_o,

    input  logic        tweak_valid_i,
    input  logic        ends_block_i,
    output logic [1:0]  cipher_o,
    output logic [31:0] word_o,

    input  logic [1:0] room_i,
    output logic [1:0] push_o,
    output token_t     token_o,
    output logic [1:0] commit_o,
    output logic [1:0] discard_o
);

  typedef enum logic [2:0] {Head, Fields, Judge, Verdict, Plain, Sectors, Skip, Reply} state_e;

  state_e state_q;
  logic from_q;  // the side that sends; its frame leaves by the other side's lane
  logic [2:0] words_q;
  logic spoilt_q, owes_abort_q, owes_activate_q, aborts_q;

  // The newest token is held until it is known whether it ends its frame.
  logic held_q, settled_q, commits_q, lane_q;

  wire word_t word = words_i[from_q];
  wire from_host = from_q == 1'(Host);
  wire owes = owes_abort_q || owes_activate_q;
  wire is_data = word.data[7:0] == TypeData;
  wire expected = transfer_i.open && transfer_i.to_disk == from_host
                && (transfer_i.invited || !from_host);

  logic ready;

  always_comb begin
    case (state_q)
      Head: ready = room_i[!from_q] && !owes;
      Fields, Skip: ready = 1'b1;
      Plain: ready = room_i[!from_q];
      Sectors: ready = room_i[!from_q] && (tweak_valid_i || !transfer_i.open);
      default: ready = 1'b0;
    endcase
  end

  wire takes = valid_i[from_q] && ready;
  wire ciphers = takes && state_q == Sectors && transfer_i.open;
  wire replaces = ciphers && ends_block_i;

  assign ready_o = 2'(ready) << from_q;
  assign cipher_o = 2'(ciphers) << !from_q;
  assign word_o = word.data;
  assign judge_o = state_q == Judge;
  assign whole_o = words_q == frame_words(kind_o) && !spoilt_q;
  assign push_o = 2'(held_q && (settled_q || replaces)) << lane_q;
  assign commit_o = 2'(commits_q || (judged_i && passes_i)) << lane_q;
  assign discard_o = 2'(judged_i && !passes_i) << lane_q;

  wire [7:0] error = halted_i ? ErrorAborted | ErrorInterface : ErrorAborted;
  wire [31:0] reply_head = aborts_q ? {error, StatusReady | StatusError, FlagInterrupt, TypeStatus}
                                    : 32'(TypeActivate);
  wire reply_ends = words_q + 1'b1 == frame_words(aborts_q ? Status : Activate);

  always_ff @(posedge clk_i) begin
    {data_begins_o, data_ended_o, invites_o, bad_data_o} <= '0;
    if (settled_q) {held_q, commits_q} <= '0;

    if (takes && word.last && valid_i[!from_q] && state_q inside {Plain, Sectors, Skip}) begin
      from_q <= !from_q;
    end

    case (state_q)
      Head: begin
        words_q <= 3'(takes);
        spoilt_q <= word.broken;
        aborts_q <= owes_abort_q;
        if (takes) begin
          lane_q <= !from_q;
          token_o <= '{block: 1'b0, last: word.last, data: word.data};
          fields_o[0] <= word.data;
          kind_o <= frame_kind(from_host, word.data[7:0]);
          if (!is_data) begin
            {held_q, settled_q, commits_q} <= 3'b110;
            state_q <= word.last ? Judge : Fields;
          end else if (expected && !word.last) begin
            {held_q, settled_q, commits_q} <= {1'b1, !transfer_i.sectors, 1'b1};
            data_begins_o <= 1'b1;
            state_q <= transfer_i.sectors ? Sectors : Plain;
          end else begin
            bad_data_o <= 1'b1;
            if (!word.last) state_q <= Skip;
          end
        end else if (owes && room_i[Host]) begin
          state_q <= Reply;
        end else begin
          from_q <= from_q ^ valid_i[!from_q];
        end
      end

      Fields:
      if (takes) begin
        token_o <= '{block: 1'b0, last: word.last, data: word.data};
        for (int n = 1; n < $size(fields_o); n++) if (words_q == 3'(n)) fields_o[n] <= word.data;
        if (words_q == 3'(LongestFrame) || word.broken) spoilt_q <= 1'b1;
        else {held_q, words_q} <= {1'b1, words_q + 1'b1};
        if (word.last) state_q <= Judge;
      end

      Judge: state_q <= Verdict;

      Verdict: begin
        state_q <= Head;
        from_q <= from_q ^ valid_i[!from_q];
      end

      Plain, Sectors:
      if (takes) begin
        if (state_q == Plain) begin
          token_o.data <= word.data;
          {held_q, commits_q} <= '1;
        end
        if (replaces) token_o.block <= 1'b1;
        token_o.last <= word.last;
        if (word.last) {settled_q, data_ended_o, state_q} <= {2'b11, Head};

        if (word.broken || !transfer_i.open) begin
          {held_q, data_ended_o, bad_data_o} <= 3'b001;
          if (!word.last) state_q <= Skip;
        end else if (word.last && state_q == Sectors && !token_o.block && !ends_block_i) begin
          // Less than a block: the other side sees no frame, so the disk would not ask for more.
          held_q <= 1'b0;
          {owes_activate_q, invites_o} <= {2{from_host}};
        end
      end

      Skip: if (takes && word.last) state_q <= Head;

      Reply: begin
        lane_q <= 1'(Host);
        token_o <= '{block: 1'b0, last: reply_ends, data: words_q == '0 ? reply_head : '0};
        {held_q, settled_q, commits_q} <= {2'b11, reply_ends};
        words_q <= words_q + 1'b1;
        if (reply_ends) {state_q, owes_abort_q, owes_activate_q} <= {Head, 2'b00};
      end

      default: ;
    endcase

    if (flush_i) begin
      {held_q, commits_q, owes_activate_q} <= '0;
      spoilt_q <= 1'b1;
      if (state_q == Reply) state_q <= Head;
    end
    if (abort_i) owes_abort_q <= 1'b1;
    if (rst_i) {state_q, from_q, owes_abort_q, bad_data_o} <= {Head, 3'b000};
  end

endmodule
