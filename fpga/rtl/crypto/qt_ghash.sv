// The tag of each cell: GHASH at one beat every clock, under any of four keys.
//
// The multiplier takes three steps, so three sums go round in it, each taking every third beat.
// For a beat of n blocks,
//
//   sum = sum * H^(blocks in the last three beats) + X0 * H^(n-1) + ... + X(n-1) * H^0
//
// A fourth block always has the factor H^0, which frees its multiplier for the sum. The Trailer
// counts as the length block and a zero block, which gives GHASH's closing factor H. Two empty
// beats bring the other two sums to the end as well, and the three are added as they come out.
module qt_ghash
  import qt_slot_pkg::*;
  import qt_gcm_pkg::*;
  import qt_gf128_pkg::*;
(
  input logic clk_i,
  input logic reset_i,

  input logic       write_i,
  input logic [1:0] write_number_i,
  input exponent_t  write_exponent_i,
  input spread_t    write_power_i,

  // Associated data and ciphertext. No beat may follow a Trailer for FinishCycles.
  input beat_t                beat_i,
  input logic [BeatBytes-1:0] used_i,    // its bytes of data, in any cycle: none for a Trailer
  input logic [1:0]           number_i,  // with a Header
  input block_t               mask_i,    // steady from the Trailer for LoopSteps + 1 cycles

  output logic   valid_o,  // FinishCycles after the Trailer
  output block_t tag_o
);

  // ---- Each beat, padded with zeros, and the powers that it needs

  logic step_q, clear_q;
  logic [FinishCycles-1:0] finish_q;  // follows the Trailer
  logic [1:0] number_q;
  logic [6:0] header_bytes_q;
  logic [GroupBits+5:0] payload_bytes_q;
  logic [2:0] last_count_q;
  logic [3:0] last_two_counts_q;
  exponent_t exponents_q[Lanes];
  logic [BeatBits-1:0] blocks_q;

  wire step = beat_i.valid || |finish_q[FinishCycles-2:0];

  always_ff @(posedge clk_i) begin
    step_q <= step;
    finish_q <= {finish_q[FinishCycles-2:0], beat_i.valid && beat_i.kind == Trailer};
    clear_q <= finish_q[FinishCycles-2] || reset_i;
    if (reset_i) {step_q, finish_q} <= '0;
  end

  always_ff @(posedge clk_i) begin
    if (step) begin
      automatic logic trailer = beat_i.valid && beat_i.kind == Trailer;
      automatic logic [2:0] count = used_i[48] ? 3'd4 : used_i[32] ? 3'd3
                                  : used_i[16] || trailer ? 3'd2 : 3'(used_i[0]);

      blocks_q <= beat_i.data;
      for (int n = 0; n < BeatBytes; n++) if (!used_i[n]) blocks_q[8*n+:8] <= '0;
      if (trailer) begin
        blocks_q[127:0] <= swap_bytes({64'({header_bytes_q, 3'd0}), 64'({payload_bytes_q, 3'd0})});
      end

      if (beat_i.valid && beat_i.kind == Header) begin
        number_q <= number_i;
        header_bytes_q <= beat_i.bytes;
        payload_bytes_q <= '0;
      end else if (used_i[0]) begin
        payload_bytes_q <= payload_bytes_q + $bits(payload_bytes_q)'(beat_i.bytes);
      end

      for (int lane = 0; lane < Lanes - 1; lane++) begin
        exponents_q[lane] <= '0;
        for (int n = lane + 2; n <= Lanes; n++) begin
          if (count == 3'(n)) exponents_q[lane] <= 4'(n - 1 - lane);
        end
      end
      exponents_q[Lanes-1] <= last_two_counts_q + 4'(count);
      last_two_counts_q <= 4'(last_count_q) + 4'(count);
      last_count_q <= count;
    end
    if (reset_i) {last_count_q, last_two_counts_q} <= '0;
  end

  // ---- The loop

  element_t factors[Lanes];
  spread_t powers[Lanes];
  element_t sum;

  for (genvar n = 0; n < Lanes; n++) begin : gen_lane
    localparam bit TakesSum = n == Lanes - 1;
    localparam int Bits = TakesSum ? $bits(exponent_t) : $clog2(Lanes);

    assign factors[n] = TakesSum ? sum : swap_bytes(blocks_q[128*n+:128]);

    qt_crypto_ram #(
      .Width      ($bits(spread_t)),
      .AddressBits(2 + Bits)
    ) u_powers (
      .clk_i,
      .write_i        (write_i && write_exponent_i >> Bits == '0),
      .write_address_i({write_number_i, write_exponent_i[Bits-1:0]}),
      .write_data_i   (write_power_i),
      .read_i         (step_q),
      .read_address_i ({number_q, exponents_q[n][Bits-1:0]}),
      .read_data_o    (powers[n])
    );
  end

  qt_gf128_multiply u_multiply (
    .clk_i,
    .step_i  (step_q),
    .clear_i (clear_q),
    .left_i  (factors),
    .right_i (powers),
    .addend_i(swap_bytes(blocks_q[BeatBits-1-:128])),
    .sum_o   (sum)
  );

  // ---- The three sums and the mask

  block_t partial_q;

  always_ff @(posedge clk_i) begin
    if (|finish_q[FinishCycles-2:LoopSteps]) begin
      partial_q <= (finish_q[LoopSteps] ? mask_i : partial_q) ^ swap_bytes(sum);
    end
  end

  assign valid_o = finish_q[FinishCycles-1];
  assign tag_o = partial_q ^ swap_bytes(sum);

endmodule
