// What is plugged into a client port. It sends numbered frames at full load, from a clock that is
// 100 ppm faster than the port's, and counts those that come back whole and in order.
/* verilator lint_off DECLFILENAME */
module qt_far_end
  import qt_shell_pkg::*;
(
    input  logic         clk_i,
    output client_beat_t arriving_o,
    input  client_beat_t sent_i
);

  localparam int PerByte = 10_000;
  localparam int PerCycle = 8 * (PerByte + 1);

  /* verilator lint_off UNDRIVEN */
  int wanted, frame_bytes;  // from the bench; without FCS, and zero for varied sizes
  /* verilator lint_on UNDRIVEN */
  int offered, good, bad, spoilt, latest;
  int owed_q, out_index_q, in_index_q;
  bit wrong_q;

  initial arriving_o = '0;

  function automatic client_beat_t beat_of(int serial, int index);
    int left;
    left = (frame_bytes != 0 ? frame_bytes : 60 + serial * 613 % 1459) - 8 * index;
    beat_of = '{valid: 1'b1, last: left <= 8, error: 1'b0, keep: '1, data: {index, serial}};
    if (left < 8) beat_of.keep = last_keep(3'(left - 1));
    beat_of.data &= keep_mask(beat_of.keep);
  endfunction

  always @(posedge clk_i) begin : send
    client_beat_t beat;
    int owed;
    beat = '0;
    owed = owed_q > 0 ? owed_q - PerCycle : 0;
    if (out_index_q != 0 || (offered < wanted && owed <= 0)) begin
      beat = beat_of(offered + 1, out_index_q);
      owed += PerByte * ($countones(beat.keep) + (beat.last ? 24 : 0));
      out_index_q <= beat.last ? 0 : out_index_q + 1;
      if (beat.last) offered <= offered + 1;
    end
    {arriving_o, owed_q} <= {beat, owed};
  end

  always @(posedge clk_i) begin
    if (sent_i.valid) begin : check
      int serial;
      bit wrong;
      serial = in_index_q == 0 ? sent_i.data[31:0] : latest;
      wrong = sent_i != beat_of(serial, in_index_q) || (in_index_q == 0 ? serial <= latest : wrong_q);
      {latest, wrong_q} <= {serial, wrong};
      in_index_q <= sent_i.last ? 0 : in_index_q + 1;
      if (sent_i.last && sent_i.error) spoilt <= spoilt + 1;
      else if (sent_i.last && wrong) bad <= bad + 1;
      else if (sent_i.last) good <= good + 1;
    end
  end

endmodule

bind qt_client_mac qt_far_end u_far_end (.clk_i(tx_clk_out_0), .arriving_o(arriving), .sent_i(sent));
