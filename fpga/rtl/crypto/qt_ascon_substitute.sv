// A round's constant and S-boxes. Mapped by itself, each bit is exactly one LUT.
(* keep_hierarchy = "yes" *)
module qt_ascon_substitute
  import qt_ascon_pkg::*;
(
  input  logic       run_i,
  input  logic [7:0] constant_i,
  input  state_t     state_i,
  output state_t     state_o
);

  always_comb begin
    if (run_i) state_o = substitute(state_i, constant_i);
    else state_o = 'x;
  end

endmodule
