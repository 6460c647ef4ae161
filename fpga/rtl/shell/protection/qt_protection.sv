// The keys and the rules of their use, guarded against upsets.
//
// The rules run twice, and any difference is an illegal state. The second copy is a cycle behind,
// so synthesis cannot merge the two, and it loads no path of the first. A difference halts the
// datapath four cycles later, long before a cell or frame that it affected can leave.
module qt_protection
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_shell_pkg::*;
#(
    parameter logic [31:0] LastPn = '1
) (
    input logic clk_i,
    input logic rst_i,
    input logic tick_i,

    input word_write_t   key_word_i,
    input key_command_t  key_command_i,
    input logic [31:0]   lifetime_ticks_i,
    input slot_command_t slot_command_i,
    input word_write_t   image_word_i,

    input path_report_t path_i,
    input logic         path_upset_i,
    input logic         modules_busy_i,

    output key_status_t keys_o,
    output send_key_t   send_key_o,
    output key_req_t    key_o,
    output logic        key_slot_o,
    output slot_state_e slot_state_o[Slots],
    output guard_t      guard_o,
    output upsets_t     upsets_o,

    output config_req_t config_o,
    input  config_rsp_t config_i
);

  localparam int unsigned CompareBits = 18;  // for two levels of LUTs
  localparam int unsigned Comparisons = ($bits(rules_out_t) + CompareBits - 1) / CompareBits;

  rules_in_t in, late_in_q;
  rules_out_t out, late_out_q, shadow_out;
  logic scrub, corrected, uncorrectable, illegal_q;
  logic [Comparisons-1:0] differs_q;

  assign in = '{
          reset_keys: guard_o.halt,
          reset_slots: rst_i || guard_o.upset,
          tick: tick_i,
          scrub: scrub,
          key_word: key_word_i.valid,
          key_command: key_command_i,
          lifetime_ticks: lifetime_ticks_i,
          slot_command: slot_command_i,
          image_word: image_word_i,
          path: path_i,
          configuration: config_i
      };

  qt_rules #(.LastPn(LastPn)) u_rules (.clk_i, .in_i(in), .out_o(out));
  qt_rules #(.LastPn(LastPn)) u_shadow (.clk_i, .in_i(late_in_q), .out_o(shadow_out));

  always_ff @(posedge clk_i) begin : compare
    logic [Comparisons-1:0][CompareBits-1:0] difference;
    {late_in_q, late_out_q} <= {in, out};
    difference = $bits(difference)'(late_out_q ^ shadow_out);
    for (int n = 0; n < Comparisons; n++) differs_q[n] <= |difference[n];
    illegal_q <= |differs_q || path_upset_i;
  end

  logic [255:0] key;

  qt_key_store u_store (
      .clk_i,
      .rst_i          (guard_o.halt),
      .word_i         (key_word_i),
      .command_i      (out.store),
      .key_o          (key),
      .corrected_o    (corrected),
      .uncorrectable_o(uncorrectable)
  );

  qt_guard u_guard (
      .clk_i,
      .rst_i,
      .key_word_i   (key_word_i.valid),
      .zeroize_i    (key_command_i.valid && key_command_i.action == KeyActionZeroize),
      .acknowledge_i(key_command_i.valid && key_command_i.action == KeyActionAcknowledge),
      .upset_i      (illegal_q || uncorrectable),
      .modules_busy_i,
      .guard_o,
      .scrub_o      (scrub)
  );

  // One upset can show for several cycles, and counts once.
  assign upsets_o = '{
          corrected: corrected,
          uncorrectable: uncorrectable && !guard_o.upset,
          illegal_state: illegal_q && !guard_o.upset
      };

  always_comb begin
    keys_o = out.keys;
    keys_o.refused |= guard_o.halt;
    for (int slot = 0; slot < Slots; slot++) slot_state_o[slot] = out.slot_state[slot];
  end

  assign send_key_o = out.send_key;
  assign key_slot_o = out.delivery.slot;
  assign config_o = out.configuration;
  assign key_o = '{
          valid: out.delivery.valid,
          direction: direction_e'(out.delivery.index[2]),
          number: out.delivery.index[1:0],
          variant: out.delivery.variant,
          key: key
      };

endmodule
