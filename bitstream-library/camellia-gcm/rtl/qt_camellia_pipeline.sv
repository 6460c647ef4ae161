// Encrypts four counter blocks every clock with Camellia-256, each four under any of four keys.
//
// Stage 0 takes the counters and stage 1 whitens them. Each group then takes seven stages: six
// rounds, and FL or, in the last group, the output's whitening.
module qt_camellia_pipeline
  import qt_gcm_pkg::*;
  import qt_camellia_pkg::*;
(
  input logic clk_i,
  input logic reset_i,

  input logic       write_i,
  input logic [1:0] write_number_i,
  input half_t      write_keys_i[StageKeys],

  input  counters_t counters_i,
  output blocks_t   keystream_o  // PipelineCycles later
);

  localparam int GroupStages = GroupRounds + 1;
  localparam int LastStage = PipelineCycles - 1;

  // What each stage is about to take.
  logic [LastStage:1] valid_q;
  logic [LastStage-1:1][1:0] number_q;
  wire [LastStage:0] valid = {valid_q, counters_i.valid};
  wire [LastStage-1:0][1:0] number = {number_q, counters_i.number};

  always_ff @(posedge clk_i) begin
    valid_q <= reset_i ? '0 : valid[LastStage-1:0];
    number_q <= number[LastStage-2:0];
  end

  // ---- Keys, each read a stage ahead of its use

  half_t keys[StageKeys];

  for (genvar n = 0; n < StageKeys; n++) begin : gen_key
    localparam int Group = (n - 2) / GroupKeys;
    localparam int Place = (n - 2) % GroupKeys < GroupRounds ? (n - 2) % GroupKeys : GroupRounds;
    localparam int Stage = n < 2 ? 0 : 1 + GroupStages * Group + Place;

    qt_crypto_ram #(
      .Width($bits(half_t))
    ) u_key (
      .clk_i,
      .write_i,
      .write_address_i(write_number_i),
      .write_data_i   (write_keys_i[n]),
      .read_i         (valid[Stage]),
      .read_address_i (number[Stage]),
      .read_data_o    (keys[n])
    );
  end

  // ---- Stages

  logic [95:0] nonce_q;
  logic [GroupBits-1:0] group_q;
  halves_t whitened_left_q, whitened_right_q;

  always_ff @(posedge clk_i) begin
    if (valid[0]) {group_q, nonce_q} <= {counters_i.group, counters_i.nonce};
    if (valid[1]) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        automatic half_t [1:0] block = swap_bytes(counter_block(nonce_q, group_q, 2'(lane)));
        whitened_left_q[lane] <= block[1] ^ keys[0];
        whitened_right_q[lane] <= block[0] ^ keys[1];
      end
    end
  end

  for (genvar stage = 2; stage < LastStage; stage++) begin : gen_stage
    localparam int Place = (stage - 2) % GroupStages;
    localparam int Key = 2 + GroupKeys * ((stage - 2) / GroupStages) + Place;

    halves_t left, right, left_q, right_q;

    if (stage == 2) begin : gen_first
      assign left = whitened_left_q;
      assign right = whitened_right_q;
    end else begin : gen_later
      assign left = gen_stage[stage-1].left_q;
      assign right = gen_stage[stage-1].right_q;
    end

    if (Place < GroupRounds) begin : gen_round
      // The lanes start apart in their last byte, which is in the right half.
      qt_camellia_round #(
        .Varying(stage == 2 ? '0 : stage == 3 ? 64'hff : '1)
      ) u_round (
        .clk_i,
        .valid_i(valid[stage]),
        .key_i  (keys[Key]),
        .left_i (left),
        .right_i(right),
        .left_o (left_q),
        .right_o(right_q)
      );
    end else begin : gen_fl
      qt_camellia_fl u_fl (
        .clk_i,
        .valid_i         (valid[stage]),
        .left_key_i      (keys[Key]),
        .right_key_i     (keys[Key+1]),
        .last_round_key_i(keys[Key+2]),
        .next_round_key_i(keys[Key+3]),
        .left_i          (left),
        .right_i         (right),
        .left_o          (left_q),
        .right_o         (right_q)
      );
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid[LastStage]) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        automatic half_t right = gen_stage[LastStage-1].right_q[lane] ^ keys[StageKeys-1];
        keystream_o[lane] <= swap_bytes({right, gen_stage[LastStage-1].left_q[lane]});
      end
    end
  end

endmodule
