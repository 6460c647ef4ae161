// The S-boxes of Camellia's F-function on every lane: one level of LUTs, 32 for each.
(* keep_hierarchy = "yes" *)
module qt_camellia_sboxes
  import qt_gcm_pkg::*;
  import qt_camellia_pkg::*;
#(
  parameter half_t Varying = '1  // the other bits are the same in all lanes
) (
  input  logic    valid_i,
  input  halves_t halves_i,
  output halves_t halves_o
);

  always_comb begin
    if (valid_i) begin
      halves_o = substitute_lanes(halves_i & {Lanes{Varying}} | {Lanes{halves_i[0] & ~Varying}});
    end else begin
      halves_o = 'x;
    end
  end

endmodule
