// For every word: one flipped bit is mended, two are detected, and the word affects no verdict.
module qt_secded_proof
  import qt_secded_pkg::*;
(
    input logic                clk_i,
    input logic [DataBits-1:0] data_i,
    input logic [5:0]          first_i,   // past the word's end: no flip
    input logic [5:0]          second_i
);

  wire codeword_t word = secded_encode(data_i);
  wire codeword_t damage = codeword_t'(64'd1 << first_i) | codeword_t'(64'd1 << second_i);
  wire syndrome_t syndrome = secded_syndrome(word ^ damage);

  always_ff @(posedge clk_i) begin
    assert (syndrome == secded_syndrome(damage));
    assert (secded_uncorrectable(syndrome) == ($countones(damage) == 2));
    if ($countones(damage) < 2) assert (secded_error(syndrome) == damage);
  end

endmodule
