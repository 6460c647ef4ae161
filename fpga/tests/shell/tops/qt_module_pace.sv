// Lets beats pass as the worst module may: an idle cycle after each Trailer, and all the beats
// that it is allowed once `pause` is high.
module qt_module_pace
  import qt_slot_pkg::*;
(
    input  logic clk_i,
    input  logic rst_i,
    input  logic pause_i,
    input  logic valid_i,
    input  logic trailer_i,
    output logic ready_o
);

  logic idle_q;
  int unsigned paused_beats_q;

  assign ready_o = !idle_q && paused_beats_q < PauseBeats;

  always_ff @(posedge clk_i) begin
    idle_q <= valid_i && ready_o && trailer_i;
    paused_beats_q <= pause_i && !rst_i ? paused_beats_q + 32'(valid_i && ready_o) : 0;
  end

endmodule
