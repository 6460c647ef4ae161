// Rigs for the cells. check_cells.py has the layout of each stream's beats.

// A register stage, a spill register, and FIFOs in LUT RAM and in block RAM.
module qt_buffers_rig;
  logic clk, rst;
  logic [4:0] small_level;
  logic [7:0] large_level;
  typedef logic [16:0] entry_t;

  qt_stream #(16) stage_in (), stage_out (), spill_in (), spill_out ();
  qt_stream #(16) small_in (), small_out (), large_in (), large_out ();

`define QT_BUFFER(in, out) .clk_i(clk), .rst_i(rst), \
      .valid_i(in.tvalid), .ready_o(in.tready), .data_i({in.tlast, in.tdata}), \
      .valid_o(out.tvalid), .ready_i(out.tready), .data_o({out.tlast, out.tdata})

  qt_stage #(entry_t) u_stage (`QT_BUFFER(stage_in, stage_out));
  qt_spill #(entry_t) u_spill (`QT_BUFFER(spill_in, spill_out));
  qt_fifo #(entry_t, 16) u_small (`QT_BUFFER(small_in, small_out), .level_o(small_level));
  qt_fifo #(entry_t, 128) u_large (`QT_BUFFER(large_in, large_out), .level_o(large_level));
`undef QT_BUFFER
endmodule

module qt_commit_rig;
  logic clk, rst, ends;
  logic [4:0] level;

  qt_stream #(17) in ();
  qt_stream #(16) out ();

  assign ends = in.tvalid && in.tready && in.tlast;

  qt_commit_fifo #(logic [16:0], 16) u_fifo (
      .clk_i(clk), .rst_i(rst),
      .valid_i(in.tvalid), .ready_o(in.tready), .data_i({in.tlast, in.tdata[15:0]}),
      .commit_i(ends), .discard_i(ends && in.tdata[16]),
      .valid_o(out.tvalid), .ready_i(out.tready), .data_o({out.tlast, out.tdata}),
      .level_o(level)
  );

  qt_mac_rules u_rules (clk, rst, out.tvalid, out.tlast, out.tready);
endmodule

module qt_crossing_rig;
  logic clk, far_clk, rst, increment;
  logic [9:0] near_count, far_count;

  qt_stream #(16) in (), out ();

  qt_cdc_fifo #(logic [16:0], 16) u_fifo (
      .src_clk_i(clk), .src_rst_i(rst),
      .valid_i(in.tvalid), .ready_o(in.tready), .data_i({in.tlast, in.tdata}),
      .dst_clk_i(far_clk), .dst_rst_i(rst),
      .valid_o(out.tvalid), .ready_i(out.tready), .data_o({out.tlast, out.tdata})
  );

  qt_cdc_counter #(10) u_counter (
      .src_clk_i(clk), .src_rst_i(rst), .increment_i(increment), .src_count_o(near_count),
      .dst_clk_i(far_clk), .dst_count_o(far_count)
  );
endmodule

module qt_word_packer_rig;
  logic clk, rst;

  qt_stream #(1 + 1 + 4 + 5 + 8 + 512) in ();
  qt_stream #(1 + 1 + 5 + 8 + 512) out ();

  assign {in.tready, out.tlast} = '1;

  qt_word_packer #(logic [7:0]) u_packer (
      .clk_i(clk), .rst_i(rst),
      .valid_i(in.tvalid), .first_i(in.tdata[530]), .last_i(in.tdata[529]),
      .start_i(in.tdata[528:525]), .count_i(in.tdata[524:520]),
      .meta_i(in.tdata[519:512]), .data_i(in.tdata[511:0]),
      .valid_o(out.tvalid), .first_o(out.tdata[526]), .last_o(out.tdata[525]),
      .count_o(out.tdata[524:520]), .meta_o(out.tdata[519:512]), .data_o(out.tdata[511:0])
  );
endmodule

module qt_collector_rig;
  localparam int unsigned Inputs = 5;

  logic clk, rst;
  logic [Inputs-1:0] valid, ready;
  logic [15:0] data[Inputs];

  qt_stream #(3 + 16) out ();

  for (genvar index = 0; index < Inputs; index++) begin : gen_input
    qt_stream #(16) in ();
    assign {valid[index], data[index], in.tready} = {in.tvalid, in.tdata, ready[index]};
  end

  assign out.tlast = 1'b1;

  qt_collector #(logic [15:0], Inputs) u_collector (
      .clk_i(clk), .rst_i(rst), .valid_i(valid), .ready_o(ready), .data_i(data),
      .valid_o(out.tvalid), .index_o(out.tdata[18:16]), .data_o(out.tdata[15:0])
  );
endmodule

module qt_counters_rig;
  logic clk, rst;
  logic [3:0] read_index;
  logic [63:0] value;
  logic [9:0] values[10], maximum;

  qt_stream #(4 + 32) in ();

  assign in.tready = 1'b1;

  qt_counter_bank #(10) u_bank (
      .clk_i(clk), .rst_i(rst),
      .add_i(in.tvalid), .index_i(in.tdata[35:32]), .amount_i(in.tdata[31:0]),
      .read_i(1'b1), .read_index_i(read_index), .value_o(value)
  );

  qt_maximum #(10, 10) u_maximum (.clk_i(clk), .rst_i(rst), .values_i(values), .maximum_o(maximum));
endmodule
