// Watches the frames that leave a port, and holds them to the generator's pattern and numbering.
(* keep_hierarchy = "yes" *)
module qt_checker
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic  clk_i,
    input logic  rst_i,
    input port_t port_i,
    input logic  chosen_i,  // from another clock domain

    input client_beat_t client_i,
    input logic         client_ready_i,

    output logic     valid_o,
    output finding_t finding_o
);

  logic chosen;

  qt_sync u_sync (.clk_i, .level_i(chosen_i), .level_o(chosen));

  // Stage 1: learn what the frame says it is.
  client_beat_t beat_q;
  logic watching_q;  // whole frames only
  logic [10:0] next_index_q, index_q;
  frame_bytes_t bytes_q, last_byte_q;
  logic too_short_q;
  logic [31:0] claimed_serial_q;

  always_ff @(posedge clk_i) begin
    beat_q.valid <= 1'b0;
    last_byte_q <= bytes_q - 1'b1;
    too_short_q <= bytes_q < 14'd60;
    if (client_i.valid && client_ready_i) begin
      next_index_q <= client_i.last ? '0 : next_index_q + 1'b1;
      if (next_index_q == '0) watching_q <= chosen;
      if (next_index_q == '0 ? chosen : watching_q) begin
        {beat_q, index_q} <= {client_i, next_index_q};
        if (next_index_q == 11'd1) bytes_q <= {client_i.data[53:48], client_i.data[63:56]};
        if (next_index_q == 11'd2) claimed_serial_q <= swap32(client_i.data[31:0]);
      end
    end
    if (rst_i) {next_index_q, beat_q, claimed_serial_q} <= '0;
  end

  // Stage 2: compare it with that frame.
  logic compared_q, first_q, last_q, misshapen_q;
  logic [63:0] difference_q;
  logic [31:0] beat_serial_q;

  always_ff @(posedge clk_i) begin
    compared_q <= beat_q.valid;
    if (beat_q.valid) begin
      difference_q <= (beat_q.data ^ test_pattern(port_i, bytes_q, claimed_serial_q, index_q))
          & keep_mask(beat_q.keep);
      misshapen_q <= beat_q.last && (beat_q.error || too_short_q
          || index_q != last_byte_q[13:3] || beat_q.keep != last_keep(last_byte_q[2:0]));
      {first_q, last_q, beat_serial_q} <= {index_q == '0, beat_q.last, claimed_serial_q};
    end
    if (rst_i) {difference_q, beat_serial_q} <= '0;
  end

  // Stage 3: sum up, and place it in the sequence.
  logic ended_q, corrupt_q, counting_q;
  logic [31:0] serial_q, expected_q;

  always_ff @(posedge clk_i) begin
    ended_q <= compared_q && last_q;
    if (compared_q) begin
      corrupt_q <= difference_q != '0 || misshapen_q || (corrupt_q && !first_q);
      serial_q  <= beat_serial_q;
    end

    valid_o <= ended_q;
    if (ended_q) begin : judge
      logic in_sequence, reordered;
      logic [31:0] ahead;
      ahead = serial_q - expected_q;
      in_sequence = !corrupt_q && counting_q && serial_q != '0;  // zero: the far end started anew
      reordered = in_sequence && ahead[31];
      finding_o <= '{
          corrupt: corrupt_q,
          reordered: reordered,
          lost: in_sequence && !reordered ? ahead : '0
      };
      if (!corrupt_q && !reordered) {counting_q, expected_q} <= {1'b1, serial_q + 1'b1};
    end
    if (!chosen) counting_q <= 1'b0;
    if (rst_i) {ended_q, valid_o, counting_q, serial_q, expected_q} <= '0;
  end

endmodule
