// Two copies of each block that a key passes through: registers, protection and slot. They get the
// same inputs, but different keys. Every output must be the same, but for the key on its way.
//
// The store's reports of damage are tied low here, as qt_store_proof allows.
// One counter stands for all.
module qt_secrecy_proof
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter register_address_t KeyAddress = '0
) (
    input logic clk_i,
    input logic rst_i,

    input logic [1:0][255:0] secrets_i,

    input axil_req_t    offered_i,
    input key_status_t  key_status_i,
    input logic         erasing_i,
    input logic         upset_i,
    input slot_state_e  slot_state_i   [Slots],
    input logic [31:0]  slot_identity_i[Slots],
    input test_result_t test_result_i,
    input count_t       count_i,
    input levels_t      levels_i,

    input logic          tick_i,
    input logic          key_word_valid_i,
    input key_command_t  key_command_i,
    input logic [31:0]   lifetime_ticks_i,
    input slot_command_t slot_command_i,
    input word_write_t   image_word_i,
    input path_report_t  path_i,
    input logic          path_upset_i,
    input logic          modules_busy_i,
    input config_rsp_t   config_i,

    input logic         wipe_i,
    input slot_state_e  state_i,
    input logic         key_valid_i,
    input logic [7:0]   key_fields_i,
    input logic [1:0]   valid_i,
    input beat_t        beat_i      [2],
    input logic [1:0]   pause_i,
    input logic [1:0]   test_valid_i,
    input beat_t        test_beat_i,
    input logic [127:0] test_nonce_i,
    input slot_rsp_t    rsp_i
);

  count_t counts_i[Counts];
  axil_req_t axil_i;

  // Address and data come together, which says what is a key.
  always_comb begin
    axil_i = offered_i;
    axil_i.wvalid = offered_i.awvalid;
  end

  assign counts_i = '{CountCycles: count_i, default: '0};

  for (genvar copy = 0; copy < 2; copy++) begin : gen_copy
    axil_req_t axil;
    axil_rsp_t axil_o;
    qt_line_pkg::address_t source_o, destination_o;
    logic [13:0] cell_limit_bytes_o;
    generator_t generator_o;
    word_write_t key_word_o, image_word_o, test_word_o;
    key_command_t key_command_o;
    slot_command_t slot_command_o;
    test_offer_t test_offer_o;
    logic [31:0] lifetime_ticks_o;
    logic carrier_o, test_read_o;

    always_comb begin
      axil = axil_i;
      if (axil_i.awaddr == KeyAddress) axil.wdata = secrets_i[copy][31:0];
    end

    qt_registers u_registers (.axil_i(axil), .*);

    key_status_t keys_o;
    send_key_t send_key_o;
    key_req_t key_o;
    logic key_slot_o;
    slot_state_e slot_state_o[Slots];
    guard_t guard_o;
    upsets_t upsets_o;
    config_req_t config_o;

    qt_protection u_protection (.key_word_i({key_word_valid_i, secrets_i[copy][31:0]}), .*);

    logic key_ready_o, hung_o, wiping_o, needs_clock_o;
    logic [31:0] identity_o;
    logic [1:0] ready_o, test_ready_o, test_result_o;
    beat_t beat_o[2];
    slot_req_t req_o;

    qt_slot u_slot (.key_i({key_fields_i, secrets_i[copy]}), .*);

    // The bus's write data is not an output. Saying when it may differ makes the proof inductive.
    wire may_be_key = u_registers.u_port.awaddr_q == KeyAddress;
    wire [31:0] write_data = may_be_key ? '0 : u_registers.write_data;

    wire [4095:0] visible = 4096'({
      write_data, axil_o, source_o, destination_o, cell_limit_bytes_o, generator_o, key_word_o.valid,
      image_word_o, test_word_o, key_command_o, slot_command_o, test_offer_o, lifetime_ticks_o,
      carrier_o, test_read_o,
      keys_o, send_key_o, key_o[$bits(key_o)-1:256], key_slot_o, slot_state_o[0], slot_state_o[1],
      guard_o, upsets_o, config_o,
      key_ready_o, hung_o, wiping_o, needs_clock_o, identity_o, ready_o, test_ready_o, test_result_o,
      beat_o[0], beat_o[1], req_o.reset, req_o.key[$bits(key_o)-1:256], req_o.stream
    });

    always_comb begin
      assert (u_registers.u_port.aw_held_q == u_registers.u_port.w_held_q);
      if (u_registers.request && u_registers.writes) begin
        assert (u_registers.address == u_registers.u_port.awaddr_q);
      end
    end
  end

  always_comb assert (gen_copy[0].visible == gen_copy[1].visible);

endmodule
