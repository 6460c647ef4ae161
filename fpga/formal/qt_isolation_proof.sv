// The rules and a slot, under any commands and any module. The test port, whose results software can
// read, never meets a live key: its beats enter only under a test key, and it gets results only from
// a module that has been reset since it last served the datapath.
module qt_isolation_proof
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_shell_pkg::*;
(
    input logic       clk_i,
    input logic       reset_i,
    input rules_in_t  in_i,
    input logic [1:0] valid_i,
    input beat_t      beat_i      [2],
    input logic [1:0] pause_i,
    input logic [1:0] test_valid_i,
    input slot_rsp_t  rsp_i
);

  logic rst_i;
  rules_in_t in;
  rules_out_t out;
  slot_req_t request;
  logic [1:0] ready, test_ready, test_result;

  qt_proof_reset u_reset (.clk_i, .reset_i, .rst_o(rst_i));

  always_comb begin
    in = in_i;
    {in.reset_keys, in.reset_slots} = {2{rst_i}};
  end

  qt_rules u_rules (.clk_i, .in_i(in), .out_o(out));

  qt_slot u_slot (
      .erasing_i    (1'b0),
      .wipe_i       (1'b0),
      .state_i      (out.slot_state[0]),
      .key_valid_i  (out.delivery.valid && !out.delivery.slot),
      .key_i        ({1'b1, out.delivery.index, out.delivery.variant, 256'b0}),
      .test_beat_i  ('0),
      .test_nonce_i ('0),
      .ready_o      (ready),
      .test_ready_o (test_ready),
      .test_result_o(test_result),
      .req_o        (request),
      .key_ready_o  (),
      .identity_o   (),
      .hung_o       (),
      .wiping_o     (),
      .beat_o       (),
      .needs_clock_o(),
      .*
  );

  // By direction: the module's number 0 was last given a key that is not a live one.
  logic [1:0] harmless_q;
  logic live_key_q, served_q, commanded_q;

  always_ff @(posedge clk_i) begin
    if (out.store.fetch.valid) begin
      live_key_q <= out.store.fetch.keeps && out.store.fetch.source != FromZeros;
    end
    if (request.key.valid && request.key.number == '0) begin
      harmless_q[request.key.direction] <= !live_key_q;
    end
    commanded_q <= in.key_command.valid;
    served_q <= !request.reset && (served_q || |(valid_i & ready));
    if (rst_i) {harmless_q, served_q} <= '0;
  end

  always_comb begin
    // The bus takes several cycles for each write.
    assume (!(commanded_q && in.key_command.valid));
    // A slot settles for any time from four cycles, which covers the real 32.
    for (int slot = 0; slot < Slots; slot++) begin
      assume (!u_rules.u_reconfigure.settled[slot] || u_rules.u_reconfigure.dwell_q[slot][2]);
    end
    if (!rst_i) assert ((test_ready & ~harmless_q) == '0);
    if (!rst_i) assert (!(|test_result && served_q));
  end

endmodule
