// Takes in one direction's beats and asks the cipher for their counter blocks. Between two beats it
// can slip in the zero block under another key, whose encryption is that key's H.
module qt_gcm_admit
  import qt_slot_pkg::*;
  import qt_gcm_pkg::*;
(
  input logic clk_i,
  input logic reset_i,

  input  logic        valid_i,
  input  kind_e       kind_i,
  input  logic [1:0]  number_i,
  input  logic [95:0] nonce_i,
  input  logic        pause_i,
  output logic        ready_o,

  input logic       hash_key_i,  // a pulse, which costs the traffic one cycle
  input logic [1:0] hash_key_number_i,

  output counters_t counters_o,
  output logic      hash_key_o   // counters_o is the zero block
);

  logic [FinishCycles-2:0] finishing_q;
  logic gap_q;  // this cycle is the hash key's
  counters_t cell_q;

  wire taken = valid_i && ready_o;
  wire ended = taken && kind_i == Trailer;

  always_ff @(posedge clk_i) begin
    ready_o <= !(pause_i || hash_key_i || ended || |finishing_q);
    finishing_q <= {finishing_q[FinishCycles-3:0], ended};
    gap_q <= hash_key_i;
    hash_key_o <= gap_q;

    cell_q.valid <= taken && !ended;
    if (taken && kind_i == Header) begin
      cell_q.number <= number_i;
      cell_q.nonce <= nonce_i;
      cell_q.group <= '0;
    end else if (taken) begin
      cell_q.group <= cell_q.group + 1'b1;
    end
    if (reset_i) {ready_o, finishing_q, gap_q, hash_key_o, cell_q.valid} <= '0;
  end

  assign counters_o = hash_key_o ? '{valid: 1'b1, number: hash_key_number_i, default: '0} : cell_q;

endmodule
