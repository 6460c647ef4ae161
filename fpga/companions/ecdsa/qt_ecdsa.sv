// An ECDSA signer for P-256 and secp256k1. Every signature takes the same number of cycles.
module qt_ecdsa
  import qt_companion_pkg::*;
  import qt_ecdsa_pkg::*;
  import qt_ecdsa_program_pkg::*;
  import qt_ecdsa_regs_pkg::qt_ecdsa_regs__in_t, qt_ecdsa_regs_pkg::qt_ecdsa_regs__out_t;
  import qt_ecdsa_regs_codes_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  axil_req_t axil_i,
    output axil_rsp_t axil_o
);

  // ---- Registers

  qt_ecdsa_regs__in_t to_software;
  qt_ecdsa_regs__out_t from_software;
  logic busy;
  outcome_e outcome;
  number_t r, s;

  qt_ecdsa_regs_port u_registers (.hwif_i(to_software), .hwif_o(from_software), .*);

  wire commands = from_software.command.req && from_software.command.req_is_wr;
  wire [2:0] writes = {
    from_software.digest.req && from_software.digest.req_is_wr,
    from_software.nonce.req && from_software.nonce.req_is_wr,
    from_software.key.req && from_software.key.req_is_wr
  };

  assign to_software.command.wr_ack = commands;
  assign {to_software.digest.wr_ack, to_software.nonce.wr_ack, to_software.key.wr_ack} = writes;
  assign to_software.status.busy.next = busy;
  assign to_software.status.outcome.next = outcome;

  for (genvar word = 0; word < 8; word++) begin : gen_word
    assign to_software.signature_r[word].word.next = r[32*word+:32];
    assign to_software.signature_s[word].word.next = s[32*word+:32];
  end

  // A number counts only if its eight words came in a row, so no part of a key can be replaced.
  logic [2:0] loaded_q, loading_q, word_q;
  logic [7:0] loads_q;
  logic [31:0] loaded_word_q;
  logic erase_q, sign_q, curve_q;

  wire [2:0] word = writes == loading_q ? word_q : '0;
  wire operand_e loading = loading_q[0] ? Key : loading_q[1] ? Nonce : Digest;

  always_ff @(posedge clk_i) begin
    {loads_q, loaded_word_q, sign_q} <= '0;
    if (writes != '0 && !busy) begin
      {loading_q, word_q} <= {writes, word + 1'b1};
      loaded_q <= word == '1 ? loaded_q | writes : loaded_q & ~writes;
      // Every register sees the same word.
      {loads_q, loaded_word_q} <= {8'b1 << word, from_software.key.wr_data.word};
    end
    if (commands && from_software.command.wr_data.action == ActionSign && !busy) begin
      {sign_q, curve_q} <= {1'b1, from_software.command.wr_data.curve};
    end
    erase_q <= rst_i || (commands && from_software.command.wr_data.action == ActionErase);
    if (sign_q) {loaded_q[2:1], word_q} <= '0;
    if (erase_q) {loaded_q, word_q} <= '0;
    if (rst_i) curve_q <= '0;
  end

  // ---- The machine

  step_t step;
  logic wants_right, done, in_range;
  number_t operand, result, value;

  wire [1:0] field = {curve_q, step.modulus};
  wire effect_e unused_effect = step.effect;

  qt_ecdsa_sequencer u_sequencer (
      .clk_i,
      .erase_i   (erase_q),
      .sign_i    (sign_q),
      .complete_i(loaded_q == '1),
      .busy_o    (busy),
      .outcome_o (outcome),
      .r_o       (r),
      .s_o       (s),
      .step_o    (step),
      .done_i    (done),
      .result_i  (result),
      .in_range_i(in_range)
  );

  always_comb begin
    if (done) value = result;
    else value = {8{loaded_word_q}};
  end

  qt_ecdsa_operands u_operands (
      .clk_i,
      .field_i         (field),
      .read_i          (!busy ? Zero : wants_right ? step.right : step.left),
      .operand_o       (operand),
      .write_words_i   (done ? '1 : loads_q),
      .write_variable_i(4'(done ? step.result : loading)),
      .value_i         (value)
  );

  qt_ecdsa_arithmetic u_arithmetic (
      .clk_i,
      .rst_i        (erase_q),
      .run_i        (busy),
      .operation_i  (step.operation),
      .modulus_i    (Fields[field].modulus),
      .factor_i     (Fields[field].factor),
      .wants_right_o(wants_right),
      .operand_i    (operand),
      .done_o       (done),
      .result_o     (result),
      .in_range_o   (in_range)
  );

endmodule
