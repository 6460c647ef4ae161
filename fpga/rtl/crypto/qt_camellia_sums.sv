// The sums that bring every bit of a round's P-function and additions down to one LUT.
(* keep_hierarchy = "yes" *)
module qt_camellia_sums
  import qt_gcm_pkg::*;
  import qt_camellia_pkg::*;
(
  input  logic                   valid_i,
  input  halves_t                halves_i,
  output logic [Lanes-1:0][15:0] sums_o
);

  always_comb begin
    if (valid_i) sums_o = sum_lanes(halves_i);
    else sums_o = 'x;
  end

endmodule
