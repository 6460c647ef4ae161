// The Camellia-256 key schedule. Six Feistel rounds, of three cycles each, give KA and KB; the
// rest is wiring, so all keys come at once. Afterwards no register holds any of the key.
(* keep_hierarchy = "yes" *)
module qt_camellia_key_expand
  import qt_gcm_pkg::*;
  import qt_camellia_pkg::*;
(
  input logic         clk_i,
  input logic         reset_i,
  input logic         start_i,
  input logic [255:0] key_i,

  output logic  done_o,
  output half_t keys_o[StageKeys]  // with done_o
);

  localparam half_t Sigma[8] = '{
    64'ha09e667f3bcc908b, 64'hb67ae8584caa73b2, 64'hc6ef372fe94f82be,
    64'h54ff53a5f1d36f1c, 64'h10e527fade682d1d, 64'hb05688c2b3e6c1fd,
    64'd0, 64'd0
  };

  typedef enum logic [2:0] {
    Idle,
    AddKey,  // before each pair of rounds
    AddSigma,
    Substitute,
    Permute,
    Derive,
    Erase
  } state_e;

  state_e state_q;
  logic [2:0] round_q;
  logic [127:0] kl_q, kr_q, ka_q, kb_q;  // kb_q is the Feistel state on the way
  half_t keyed_q, substituted_q;

  always_ff @(posedge clk_i) begin
    case (state_q)
      Idle: if (start_i) state_q <= AddKey;
      AddKey: state_q <= AddSigma;
      AddSigma: state_q <= Substitute;
      Substitute: state_q <= Permute;
      Permute: state_q <= round_q == 3'd5 ? Derive : round_q[0] ? AddKey : AddSigma;
      Derive: state_q <= Erase;
      default: state_q <= Idle;
    endcase
    if (state_q == Permute) round_q <= round_q + 1'b1;
    if (state_q == Idle) round_q <= '0;
    done_o <= state_q == Derive && !reset_i;
    if (reset_i) state_q <= Idle;
  end

  function automatic logic [127:0] rotated(logic [127:0] key, int bits);
    return key << bits | key >> 128 - bits;
  endfunction

  always_ff @(posedge clk_i) begin
    if (state_q == Idle && start_i) begin
      kl_q <= swap_bytes(key_i[127:0]);
      kr_q <= swap_bytes(key_i[255:128]);
    end
    if (state_q == AddKey) begin
      kb_q <= kb_q ^ (round_q[2] ? '0 : kl_q) ^ (round_q[1] ? '0 : kr_q);
      ka_q <= kb_q;
    end
    if (state_q == AddSigma) keyed_q <= kb_q[127:64] ^ Sigma[round_q];
    if (state_q == Substitute) substituted_q <= substitute(keyed_q);
    if (state_q == Permute) begin
      kb_q <= {kb_q[63:0] ^ permute(substituted_q, word_sums(substituted_q)), kb_q[127:64]};
    end

    if (state_q == Derive) begin
      // As the RFC lists them: kw1, kw2, then each group's six k with the two ke or kw that follow.
      automatic half_t [1:0] whitening = kl_q;
      automatic half_t [8*Groups-1:0] listed = {
        kb_q, rotated(kr_q, 15), rotated(ka_q, 15), rotated(kr_q, 30),
        rotated(kb_q, 30), rotated(kl_q, 45), rotated(ka_q, 45), rotated(kl_q, 60),
        rotated(kr_q, 60), rotated(kb_q, 60), rotated(kl_q, 77), rotated(ka_q, 77),
        rotated(kr_q, 94), rotated(ka_q, 94), rotated(kl_q, 111), rotated(kb_q, 111)
      };
      automatic half_t k[8*Groups];
      for (int n = 0; n < 8 * Groups; n++) k[n] = listed[8*Groups-1-n];

      keys_o[0] <= whitening[1] ^ k[0];
      keys_o[1] <= whitening[0];
      for (int group = 0; group < Groups; group++) begin
        keys_o[2+GroupKeys*group] <= k[8*group+1];
        for (int round = 1; round < GroupRounds - 1; round++) begin
          keys_o[2+GroupKeys*group+round] <= k[8*group+round-1] ^ k[8*group+round+1];
        end
      end
      for (int group = 0; group < Groups - 1; group++) begin
        keys_o[7+GroupKeys*group] <= k[8*group+4];
        keys_o[8+GroupKeys*group] <= k[8*group+6];
        keys_o[9+GroupKeys*group] <= k[8*group+7];
        keys_o[10+GroupKeys*group] <= k[8*group+5];
        keys_o[11+GroupKeys*group] <= k[8*group+8];
      end
      // The last round adds kw4, and the output stage exchanges k24 for kw3.
      keys_o[StageKeys-2] <= k[28] ^ k[31];
      keys_o[StageKeys-1] <= k[29] ^ k[30];
    end

    if (state_q == Erase || reset_i) begin
      {kl_q, kr_q, ka_q, kb_q, keyed_q, substituted_q} <= '0;
      keys_o <= '{default: '0};
    end
  end

endmodule
