// Encrypts four counter blocks every clock, each four under any of four keys of any size.
//
// Stage 0 takes the counters, 1 adds the first round key, and 2 to 14 are rounds 1 to 13. Stage 15
// picks the state after round 9, 11 or 13, and 16 is the last round, so every size takes as long.
module qt_aes_pipeline
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
(
  input logic clk_i,
  input logic reset_i,

  input logic [Rounds:0] write_i,
  input logic [1:0]      write_number_i,
  input block_t          write_key_i,
  input logic [1:0]      write_skipped_pairs_i,

  input  counters_t counters_i,
  output blocks_t   keystream_o  // PipelineCycles later
);

  localparam int PickStage = Rounds + 1;
  localparam int LastStage = PipelineCycles - 1;

  // What each stage is about to take.
  logic [LastStage:1] valid_q;
  logic [PickStage:1][1:0] number_q;
  wire [LastStage:0] valid = {valid_q, counters_i.valid};
  wire [PickStage:0][1:0] number = {number_q, counters_i.number};

  always_ff @(posedge clk_i) begin
    valid_q <= reset_i ? '0 : valid[LastStage-1:0];
    number_q <= number[PickStage-1:0];
  end

  // ---- Round keys, each read a stage ahead of its use

  block_t round_keys[Rounds+1];
  logic [3:0][1:0] skipped_pairs_q;
  logic [1:0] skipping_q;

  for (genvar round = 0; round <= Rounds; round++) begin : gen_round_key
    localparam int Stage = round == Rounds ? PickStage : round;

    qt_crypto_ram u_round_key (
      .clk_i,
      .write_i        (write_i[round]),
      .write_address_i(write_number_i),
      .write_data_i   (write_key_i),
      .read_i         (valid[Stage]),
      .read_address_i (number[Stage]),
      .read_data_o    (round_keys[round])
    );
  end

  always_ff @(posedge clk_i) begin
    if (write_i[0]) skipped_pairs_q[write_number_i] <= write_skipped_pairs_i;
    skipping_q <= skipped_pairs_q[number[PickStage-1]];
  end

  // ---- Rounds

  logic [95:0] nonce_q;
  logic [GroupBits-1:0] group_q;
  blocks_t whitened_q;

  always_ff @(posedge clk_i) begin
    if (valid[0]) {group_q, nonce_q} <= {counters_i.group, counters_i.nonce};
    if (valid[1]) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        whitened_q[lane] <= counter_block(nonce_q, group_q, 2'(lane)) ^ round_keys[0];
      end
    end
  end

  for (genvar round = 1; round < Rounds; round++) begin : gen_round
    blocks_t previous, state_q;

    if (round == 1) begin : gen_first
      assign previous = whitened_q;
    end else begin : gen_later
      assign previous = gen_round[round-1].state_q;
    end

    // The lanes start apart in their last byte, which the first round spreads over column 0.
    qt_aes_round #(
      .Varying(round == 1 ? 128'hff << 120 : round == 2 ? 128'hffffffff : '1)
    ) u_round (
      .clk_i,
      .valid_i(valid[round+1]),
      .key_i  (round_keys[round]),
      .state_i(previous),
      .state_o(state_q)
    );
  end

  blocks_t after_9_q[4];
  blocks_t after_11_q[2];
  blocks_t picked_q, substituted;

  qt_aes_sub_bytes u_last (.valid_i(valid[LastStage]), .state_i(picked_q), .state_o(substituted));

  always_ff @(posedge clk_i) begin
    if (valid[LastStage]) keystream_o <= substituted ^ {Lanes{round_keys[Rounds]}};
    if (valid[PickStage]) begin
      if (skipping_q[1]) picked_q <= after_9_q[3];
      else if (skipping_q[0]) picked_q <= after_11_q[1];
      else picked_q <= gen_round[13].state_q;
    end
    if (valid[14]) after_11_q[1] <= after_11_q[0];
    if (valid[13]) after_11_q[0] <= gen_round[11].state_q;
    for (int n = 3; n > 0; n--) if (valid[11+n]) after_9_q[n] <= after_9_q[n-1];
    if (valid[11]) after_9_q[0] <= gen_round[9].state_q;
  end

endmodule
