// Three blocks, each between two shift registers, so that it can be placed with three pins.
/* verilator lint_off DECLFILENAME */

module qt_pins #(
    parameter int unsigned Inputs  = 2,
    parameter int unsigned Outputs = 2
) (
    input  logic               clk_i,
    input  logic               pin_i,
    output logic               pin_o,
    output logic [Inputs-1:0]  inputs_o,
    input  logic [Outputs-1:0] outputs_i
);

  logic [Outputs-1:0] signature_q;

  // Each bit turns its neighbour over, or synthesis would merge these with the block's registers.
  always_ff @(posedge clk_i) begin
    inputs_o <= inputs_o ^ {inputs_o[Inputs-2:0], pin_i};
    signature_q <= signature_q << 1 ^ outputs_i;
  end

  assign pin_o = signature_q[Outputs-1];

endmodule

// One of the four lanes, which share only their key, fed with its own result.
module qt_placed_aes_round (input logic clk_i, pin_i, output logic pin_o);

  logic [127:0] key, state;

  qt_pins #(.Inputs(128), .Outputs(128)) u_pins (.inputs_o(key), .outputs_i(state), .*);
  qt_aes_round #(.Blocks(1)) u_round (.clk_i, .valid_i(1'b1), .key_i(key), .state_i(state), .state_o(state));

endmodule

// The multiplier with its sum fed back. The three products that are not in the loop are zero.
module qt_placed_ghash_loop
  import qt_gf128_pkg::*;
(input logic clk_i, pin_i, output logic pin_o);

  spread_t power;
  element_t block, sum;

  qt_pins #(.Inputs($bits(power) + 128), .Outputs(128)) u_pins (
      .inputs_o ({power, block}),
      .outputs_i(sum),
      .*
  );

  qt_gf128_multiply u_multiply (
      .clk_i,
      .step_i  (1'b1),
      .clear_i (1'b0),
      .left_i  ('{3: sum, default: '0}),
      .right_i ('{3: power, default: '0}),
      .addend_i(block),
      .sum_o   (sum)
  );

endmodule

module qt_placed_record_parser
  import qt_shell_pkg::*;
(input logic clk_i, pin_i, output logic pin_o);

  logic rst, valid, ready;
  clear_beat_t beat;
  segment_t segment;

  qt_pins #(.Inputs($bits(beat) + 2), .Outputs($bits(segment) + 1)) u_pins (
      .inputs_o ({rst, valid, beat}),
      .outputs_i({ready, segment}),
      .*
  );

  qt_record_parser u_parser (
      .clk_i,
      .rst_i    (rst),
      .valid_i  (valid),
      .ready_o  (ready),
      .beat_i   (beat),
      .segment_o(segment)
  );

endmodule
