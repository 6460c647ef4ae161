// The key table with the rules of each direction.
module qt_keys
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter logic [31:0] LastPn = '1
) (
    input logic clk_i,
    input logic rst_i,
    input logic tick_i,
    input logic scrub_i,

    input  logic         key_word_i,
    input  key_command_t command_i,
    input  logic [31:0]  lifetime_ticks_i,
    output key_status_t  status_o,

    output send_key_t send_key_o,
    input  logic      opens_i,
    input  logic      between_frames_i,
    input  key_use_t  sent_i,

    input key_use_t receive_claim_i,
    input key_use_t receive_release_i,
    input logic     accepted_i,

    input  slot_state_e      slot_state_i[Slots],
    input  logic [Slots-1:0] key_ready_i,
    output store_command_t   store_o,
    output key_delivery_t    delivery_o,
    output logic [Slots-1:0] holds_keys_o,
    output logic [Slots-1:0] timed_out_o
);

  logic [1:0][Numbers-1:0] live, slots;
  logic [1:0][Numbers-1:0][1:0] states;
  logic [Numbers-1:0] retire_sent, retire_received;
  logic sends, table_allows, table_busy, sender_allows, commanded_q, send_refused_q, refused_q;
  logic [31:0] cells_sent;
  key_use_t receiving;

  assign sends = command_i.action == KeyActionSend;

  qt_key_table u_table (
      .busy_o   (table_busy),
      .allowed_o(table_allows),
      .claim_i  ({receive_claim_i, opens_i, send_key_o.next.number}),
      .release_i({receive_release_i, sent_i}),
      .retire_i ({retire_received, retire_sent}),
      .states_o (states),
      .live_o   (live),
      .slots_o  (slots),
      .*
  );

  qt_send_key #(.LastPn(LastPn)) u_sender (
      .request_i   (command_i.valid && sends),
      .number_i    (command_i.number),
      .allowed_o   (sender_allows),
      .live_i      (live[Transmit]),
      .retire_o    (retire_sent),
      .key_o       (send_key_o),
      .cells_sent_o(cells_sent),
      .*
  );

  qt_receive_order u_receiver (
      .clk_i,
      .rst_i,
      .live_i     (live[Receive]),
      .accepted_i ({accepted_i, receive_release_i.number}),
      .retire_o   (retire_received),
      .receiving_o(receiving)
  );

  always_ff @(posedge clk_i) begin
    commanded_q <= command_i.valid;
    send_refused_q <= sends && !sender_allows;
    if (commanded_q) refused_q <= send_refused_q || !table_allows;
    if (rst_i) {commanded_q, refused_q} <= '0;
  end

  assign status_o = '{
          states: states,
          live: live,
          slots: slots,
          sending: '{valid: send_key_o.sending, number: send_key_o.next.number},
          receiving: receiving,
          cells_sent: cells_sent,
          busy: table_busy || send_key_o.switch_pending,
          refused: refused_q
      };

endmodule
