// Watches the frames that leave a port, and holds them to the generator's pattern and numbering.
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

  logic chosen, ended_q, corrupt_q, counting_q;
  logic [10:0] index_q;
  frame_bytes_t bytes_q, seen_bytes_q;
  logic [31:0] serial_q, expected_q;

  qt_sync u_sync (.clk_i, .level_i(chosen_i), .level_o(chosen));

  always_ff @(posedge clk_i) begin
    ended_q <= 1'b0;
    if (client_i.valid && client_ready_i) begin
      index_q <= client_i.last ? '0 : index_q + 1'b1;
      if (chosen) begin : compare
        frame_bytes_t bytes;
        logic [31:0] serial;
        logic differs;
        bytes = index_q == 11'd1 ? {client_i.data[53:48], client_i.data[63:56]} : bytes_q;
        serial = index_q == 11'd2 ? swap32(client_i.data[31:0]) : serial_q;
        differs = |((client_i.data ^ test_pattern(port_i, bytes, serial, index_q))
            & keep_mask(client_i.keep));
        {bytes_q, serial_q} <= {bytes, serial};
        corrupt_q <= differs || client_i.error || (corrupt_q && index_q != '0);
        seen_bytes_q <= {index_q, 3'b0} + frame_bytes_t'($countones(client_i.keep));
        ended_q <= client_i.last;
      end
    end

    valid_o <= ended_q;
    if (ended_q) begin : judge
      logic corrupt, in_sequence, reordered;
      logic [31:0] ahead;
      corrupt = corrupt_q || seen_bytes_q != bytes_q || bytes_q < 14'd60;
      ahead = serial_q - expected_q;
      in_sequence = !corrupt && counting_q && serial_q != '0;  // zero: the far end started anew
      reordered = in_sequence && ahead[31];
      finding_o <= '{
          corrupt: corrupt,
          reordered: reordered,
          lost: in_sequence && !reordered ? ahead : '0
      };
      if (!corrupt && !reordered) {counting_q, expected_q} <= {1'b1, serial_q + 1'b1};
    end
    if (!chosen) counting_q <= 1'b0;
    if (rst_i) {index_q, ended_q, valid_o, counting_q} <= '0;
  end

endmodule
