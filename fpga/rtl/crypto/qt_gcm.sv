// GCM (SP 800-38D) in both directions behind the slot interface, for any 128-bit block cipher. The
// cipher brings a key expander, started by req_i.key.valid, and a pipeline for each direction.
module qt_gcm
  import qt_slot_pkg::*;
  import qt_gcm_pkg::*;
  import qt_gf128_pkg::spread_t;
#(
  parameter logic [31:0] Identity = 32'd1,
  parameter int unsigned CipherCycles = 16  // from counters_o to keystream_i
) (
  input  logic      clk_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  slot_req_t req_i,  // the key itself is the cipher's business
  /* verilator lint_on UNUSEDSIGNAL */
  output slot_rsp_t rsp_o,

  // Which key is being loaded, and the pulse that says that its round keys are stored.
  output direction_e key_direction_o,
  output logic [1:0] key_number_o,
  input  logic       key_expanded_i,

  output counters_t counters_o [2],
  input  blocks_t   keystream_i[2]
);

  if (CipherCycles + FinishCycles + 4 > PauseBeats) begin : gen_check
    $error("a pause only lowers ready, so the pipeline must hold fewer than PauseBeats");
  end

  logic key_ready_q;
  logic [1:0] hash_key_found;
  logic power_valid;
  exponent_t exponent;
  spread_t power;
  stream_rsp_t streams[2];

  always_ff @(posedge clk_i) begin
    if (req_i.key.valid) begin
      key_ready_q <= 1'b0;
      key_direction_o <= req_i.key.direction;
      key_number_o <= req_i.key.number;
    end
    if (req_i.reset || power_valid && exponent == exponent_t'(HighestPower)) key_ready_q <= 1'b1;
  end

  qt_ghash_powers u_powers (
    .clk_i,
    .reset_i   (req_i.reset),
    .start_i   (|hash_key_found),
    .hash_key_i(swap_bytes(key_direction_o == Transmit ? keystream_i[0][0] : keystream_i[1][0])),
    .valid_o   (power_valid),
    .exponent_o(exponent),
    .power_o   (power)
  );

  for (genvar d = 0; d < 2; d++) begin : gen_direction
    localparam direction_e Direction = direction_e'(d);

    qt_gcm_stream #(
      .Direction   (Direction),
      .CipherCycles(CipherCycles)
    ) u_stream (
      .clk_i,
      .reset_i         (req_i.reset),
      .req_i           (req_i.stream[d]),
      .rsp_o           (streams[d]),
      .counters_o      (counters_o[d]),
      .keystream_i     (keystream_i[d]),
      .key_number_i    (key_number_o),
      .find_hash_key_i (key_expanded_i && key_direction_o == Direction),
      .hash_key_found_o(hash_key_found[d]),
      .write_i         (power_valid && key_direction_o == Direction),
      .write_exponent_i(exponent),
      .write_power_i   (power)
    );
  end

  assign rsp_o = '{identity: Identity, key_ready: key_ready_q, stream: {streams[1], streams[0]}};

endmodule
