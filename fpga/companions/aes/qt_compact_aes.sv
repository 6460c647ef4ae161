// AES in both directions and all three key sizes, half a round per cycle. It has no key schedule:
// the driver writes the round keys. The first of them is added as each word of a block arrives.
module qt_compact_aes
  import qt_companion_pkg::*;
  import qt_compact_aes_regs_codes_pkg::*;
  import qt_aes_pkg::*;
  import qt_aes_inverse_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  axil_req_t axil_i,
    output axil_rsp_t axil_o
);

  qt_compact_aes_regs_pkg::qt_compact_aes_regs__in_t in;
  /* verilator lint_off UNUSEDSIGNAL */  // byte enables and reserved bits
  qt_compact_aes_regs_pkg::qt_compact_aes_regs__out_t out;
  /* verilator lint_on UNUSEDSIGNAL */

  qt_compact_aes_regs_port u_registers (.hwif_i(in), .hwif_o(out), .*);

  // ---- Accesses, each held back until the core is free

  typedef struct packed {logic mode, key, write, read;} access_t;

  access_t asked, held_q, served;
  logic busy_q, done_q, decrypt_q;
  logic [3:0] last_round_q;
  logic [1:0] column_q;  // the next to write or read
  column_t [3:0] state_q;

  assign asked = held_q | {
    out.mode.req,
    out.round_keys.req && out.round_keys.req_is_wr,
    out.data.req && out.data.req_is_wr,
    out.data.req && !out.data.req_is_wr
  };
  assign served = busy_q ? '0 : asked;

  always_comb begin
    in = '{default: '0};
    in.mode.wr_ack = served.mode;
    in.round_keys.wr_ack = served.key;
    in.round_keys.rd_ack = out.round_keys.req && !out.round_keys.req_is_wr;
    in.data.wr_ack = served.write;
    in.data.rd_ack = served.read;
    // Before the last round, the state would give a round key away.
    in.data.rd_data.word = done_q ? state_q[column_q] : '0;
  end

  // ---- Steps, of half a round each

  logic [4:0] step_q, step_d;
  logic [1:0] written;
  logic last_round, finishes;

  assign written = done_q ? '0 : column_q;  // a write drops a result that is not all read
  assign last_round = step_q[4:1] == last_round_q;
  assign finishes = busy_q && last_round && step_q[0];
  assign step_d = rst_i || finishes || served.mode ? '0
                : step_q + 5'(busy_q || served.write && written[0]);

  always_ff @(posedge clk_i) begin
    held_q <= asked & ~served;
    step_q <= step_d;
    if (served.write) {busy_q, done_q, column_q} <= {written == 2'd3, 1'b0, written + 2'd1};
    if (served.read && done_q) {done_q, column_q} <= {column_q != 2'd3, column_q + 2'd1};
    if (finishes) {busy_q, done_q} <= 2'b01;
    if (served.mode) begin
      {done_q, column_q} <= '0;
      decrypt_q <= out.mode.wr_data.decrypt;
      case (out.mode.wr_data.size)
        KeySizeAes128: last_round_q <= 4'(Rounds - 4);
        KeySizeAes192: last_round_q <= 4'(Rounds - 2);
        default: last_round_q <= 4'(Rounds);
      endcase
    end
    if (rst_i) {held_q, busy_q, done_q, column_q, decrypt_q, last_round_q} <= 13'(Rounds);
  end

  // ---- Two columns

  column_t [1:0] results, first_half_q;

  for (genvar side = 0; side < 2; side++) begin : gen_side
    column_t key, rounded;

    qt_crypto_ram #(.Width(32), .AddressBits(6)) u_keys (
        .clk_i,
        .write_i        (served.key && out.round_keys.addr[2] == side),
        .write_address_i(out.round_keys.addr[8:3]),
        .write_data_i   (out.round_keys.wr_data),
        .read_i         (1'b1),
        .read_address_i ({decrypt_q, step_d}),
        .read_data_o    (key)
    );

    qt_compact_aes_column u_column (
        .decrypt_i(decrypt_q),
        .mix_i    (!last_round),
        .rows_i   (shifted_column(state_q, {step_q[0], 1'(side)}, decrypt_q)),
        .rows_o   (rounded)
    );

    assign results[side] = (busy_q ? rounded : out.data.wr_data.word) ^ key;

    always_ff @(posedge clk_i) begin
      if (busy_q || served.write && written[0] == side) begin
        if (step_q[0]) {state_q[2+side], state_q[side]} <= {results[side], first_half_q[side]};
        else first_half_q[side] <= results[side];
      end
    end
  end

endmodule
