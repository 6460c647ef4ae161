// Says of each word of a beat whether it is payload, and, were it a record's header, whether the
// next header would be in this beat too.
(* keep_hierarchy = "yes" *)
module qt_record_decoder
  import qt_shell_pkg::*;
(
    input  logic                       valid_i,
    input  cell_words_t                words_left_i,
    input  logic [BeatWords-1:0][15:0] bytes_i,
    output logic [BeatWords-1:0]       in_payload_o,
    output logic [BeatWords-1:0]       stays_o
);

  // The lengths that leave room for another header after this lane's record, as a table.
  function automatic logic [63:0] staying(int lane);
    return lane < BeatWords - 2 ? (64'd2 << 4 * (BeatWords - 2 - lane)) - 64'd2 : '0;
  endfunction

  always_comb begin
    {in_payload_o, stays_o} = 'x;
    if (valid_i) begin
      in_payload_o = words_left_i[11:4] != '0 ? '1 : ~({BeatWords{1'b1}} << words_left_i[3:0]);
      for (int lane = 0; lane < BeatWords; lane++) begin
        stays_o[lane] = in_payload_o[lane] && bytes_i[lane][15:6] == '0
            && 1'(staying(lane) >> bytes_i[lane][5:0]);
      end
    end
  end

endmodule
