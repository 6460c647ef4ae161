// The way in from one side. Its queue holds a command or a status while the other side sends data.
module qt_xts_intake
  import qt_companion_pkg::*;
  import qt_sata_pkg::*;
  import qt_xts_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  stream_t in_i,
    output logic    in_ready_o,
    output logic    link_reset_o,
    input  logic    link_reset_i,  // of either side

    output logic  valid_o,
    input  logic  ready_i,
    output word_t word_o
);

  logic in_frame_q, skipping_q, room;
  logic [4:0] unused_level;
  logic [5:0] unused_user;

  wire resets = in_i.valid && in_i.user[UserReset];
  wire broken = in_i.user[UserBroken] || in_i.keep != '1;
  wire in_frame = in_i.valid && in_ready_o ? !in_i.last : in_frame_q;

  assign unused_user = in_i.user[7:2];
  // A reset needs no room in the queue, so it works however the bridge is stuck.
  assign in_ready_o = room || resets;

  always_ff @(posedge clk_i) begin
    link_reset_o <= resets && !rst_i;
    in_frame_q <= in_frame && !rst_i;
    // The rest of a frame that a reset has cut must not be taken for a new one.
    skipping_q <= in_frame && (skipping_q || link_reset_i);
  end

  qt_fifo #(.data_t(word_t)) u_queue (
      .clk_i,
      .rst_i  (link_reset_i),
      .valid_i(in_i.valid && !skipping_q),
      .ready_o(room),
      .data_i ('{last: in_i.last, broken: broken, data: in_i.data}),
      .valid_o,
      .ready_i,
      .data_o (word_o),
      .level_o(unused_level)
  );

endmodule
