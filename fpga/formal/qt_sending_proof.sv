// The key table, the sender and the planner, under any commands, slot states, frames and delays.
// The cipher is any pipeline that holds fewer than 126 cells.
module qt_sending_proof
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter string       Rule   = "keyed",
    parameter logic [31:0] LastPn = '1
) (
    input logic             clk_i,
    input logic             reset_i,
    input logic             tick_i,
    input logic             scrub_i,
    input logic             key_word_i,
    input key_command_t     command_i,
    input logic [31:0]      lifetime_ticks_i,
    input slot_state_e      slot_state_i[Slots],
    input logic [Slots-1:0] key_ready_i,
    input key_use_t         sent_i,
    input key_use_t         receive_claim_i,
    input key_use_t         receive_release_i,
    input logic             accepted_i,
    input logic [13:0]      cell_limit_bytes_i,
    input logic             row_valid_i,
    input row_t             row_i,
    input logic             room_i
);

  logic rst_i, opens, between_frames;
  key_status_t status;
  send_key_t key;
  store_command_t store;
  key_delivery_t delivery;

  qt_proof_reset u_reset (.clk_i, .reset_i, .rst_o(rst_i));

  qt_keys #(.LastPn(LastPn)) u_keys (
      .status_o        (status),
      .send_key_o      (key),
      .opens_i         (opens),
      .between_frames_i(between_frames),
      .store_o         (store),
      .delivery_o      (delivery),
      .holds_keys_o    (),
      .timed_out_o     (),
      .*
  );

  qt_cell_planner u_planner (
      .key_i           (key),
      .opens_o         (opens),
      .between_frames_o(between_frames),
      .row_ready_o     (),
      .step_o          (),
      .read_o          (),
      .advance_o       (),
      .dropped_o       (),
      .*
  );

  key_fetch_t fetch_q;
  logic commanded_q;
  logic [3:0] new_words_q;
  cell_id_t next_q;  // after the last cell that opened

  wire takes_staged = store.fetch.valid && store.fetch.source == FromStaging;

  always_ff @(posedge clk_i) begin
    commanded_q <= command_i.valid;
    if (store.fetch.valid) fetch_q <= store.fetch;
    if (key_word_i && store.may_stage && !new_words_q[3]) new_words_q <= new_words_q + 1'b1;
    if (takes_staged || rst_i) new_words_q <= '0;
    if (opens) next_q <= '{number: key.next.number, pn: key.next.pn + 1'b1};
  end

  always_comb begin
    // The bus takes several cycles for each write.
    assume (!(commanded_q && (command_i.valid || key_word_i)) && !(command_i.valid && key_word_i));
    if (Rule == "fresh" && !rst_i && takes_staged) assert (32'(new_words_q) == KeyWords);
    if (Rule == "end" && !rst_i && opens) assert (key.next.pn != '0 && key.next.pn <= LastPn);
  end

  // What a module holds under each number, as told by the keys that it was given.
  for (genvar number = 0; number < Numbers; number++) begin : gen_number
    logic keyed_q, slot_q, used_q, entered_q, left_q;
    logic [6:0] earlier_q;  // cells inside, a cycle ago

    wire enters = opens && key.next.number == number_t'(number);
    wire leaves = sent_i == {1'b1, number_t'(number)};
    wire empty = entered_q ? 1'b0 : earlier_q == 7'(left_q);
    wire replaced = delivery.valid && delivery.index == {Transmit, number_t'(number)}
        && fetch_q.keeps && fetch_q.source != FromTable;

    always_ff @(posedge clk_i) begin
      if (replaced) {keyed_q, slot_q} <= {fetch_q.source == FromStaging, delivery.slot};
      if (replaced) used_q <= 1'b0;
      if (enters) used_q <= 1'b1;
      {entered_q, left_q} <= {enters, leaves};
      earlier_q <= earlier_q + 7'(entered_q) - 7'(left_q);
      if (rst_i) {keyed_q, used_q, entered_q, left_q, earlier_q} <= '0;
    end

    always_comb begin
      assume (!(leaves && empty) && !(enters && &earlier_q[6:1]));
      // From its opening until it has left the cipher, a cell's slot holds the key meant for it.
      if (Rule == "keyed" && !rst_i && (enters || !empty)) begin
        assert (keyed_q && !replaced && status.slots[Transmit][number] == slot_q);
      end
      // A key's cells follow one another, each with the next PN.
      if (Rule == "next" && !rst_i && enters && used_q) assert (key.next == next_q);
    end
  end

endmodule
