// Two rounds and a register, in four levels of LUTs. The last level has inputs to spare, so
// passing the rounds by and adding a key cost nothing.
(* keep_hierarchy = "yes" *)
module qt_ascon_stage
  import qt_ascon_pkg::*;
(
  input  logic            clk_i,
  input  logic            clear_i,  // a finished state gives its key away, so none is kept
  input  logic            run_i,
  input  logic [1:0][7:0] constants_i,
  input  state_t          state_i,
  input  state_t          addend_i,
  output state_t          state_o
);

  state_t first, diffused, second;

  qt_ascon_substitute u_first (
    .run_i,
    .constant_i(constants_i[0]),
    .state_i,
    .state_o   (first)
  );

  always_comb begin
    if (run_i) diffused = diffuse(first);
    else diffused = 'x;
  end

  qt_ascon_substitute u_second (
    .run_i,
    .constant_i(constants_i[1]),
    .state_i   (diffused),
    .state_o   (second)
  );

  always_ff @(posedge clk_i) begin
    if (clear_i) state_o <= '0;
    else if (run_i) state_o <= diffuse(second) ^ addend_i;
    else state_o <= state_i ^ addend_i;
  end

endmodule
