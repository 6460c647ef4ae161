// The tweak of each word of a run of sectors.
//
// A sector's first tweak is its encrypted address, and each later block's is x times the one
// before. The next sector's takes 19 cycles, which begin once this one's first block has passed.
module qt_xts_tweak
  import qt_gcm_pkg::*;
  import qt_aes_pkg::*;
  import qt_sata_pkg::*;
  import qt_xts_pkg::*;
(
    input logic      clk_i,
    input key_word_t key_i,

    input logic    open_i,
    input sector_t sector_i,

    output logic    valid_o,
    input  logic    advance_i,  // only while valid
    output column_t word_o,
    output logic    ends_block_o,
    output logic    ends_sector_o
);

  localparam column_t Reduction = 32'h87;

  sector_t sector_q;
  logic start_q, fresh_valid_q, carry_q, first_block_q;
  logic [6:0] position_q;
  column_t [3:0] first_key_q, fresh_q, previous_q;

  logic encrypted, arriving, arrived;
  block_t state;
  column_t fresh_word;

  qt_xts_loop #(.Steps(Rounds - 1)) u_loop (
      .clk_i,
      .flush_i(open_i),
      .key_i,
      .start_i(start_q),
      .block_i(first_key_q ^ 128'(sector_q)),
      .done_o (encrypted),
      .block_o(state)
  );

  qt_xts_serial_round u_last (
      .clk_i,
      .flush_i(open_i),
      .key_i,
      .start_i(encrypted),
      .block_i(state),
      .valid_o(arriving),
      .last_o (arrived),
      .word_o (fresh_word)
  );

  // previous_q holds the last four words, so its oldest is this word of the block before.
  wire [1:0] column = position_q[1:0];
  wire column_t carried = column != '0 ? 32'(carry_q) : previous_q[3][31] ? Reduction : '0;

  assign word_o = first_block_q ? fresh_q[column] : previous_q[0] << 1 ^ carried;
  assign valid_o = fresh_valid_q || !first_block_q;
  assign ends_block_o = column == '1;

  always_ff @(posedge clk_i) begin
    if (key_i.valid && {key_i.round, key_i.column} == 6'd3) first_key_q <= key_i.words;
    if (arriving) fresh_q <= {fresh_word, fresh_q[3:1]};
    if (arrived) fresh_valid_q <= 1'b1;

    start_q <= open_i;
    if (start_q) sector_q <= sector_q + 1'b1;
    if (advance_i) begin
      previous_q <= {word_o, previous_q[3:1]};
      carry_q <= previous_q[0][31];
      position_q <= position_q + 1'b1;
      ends_sector_o <= position_q == 7'd126;
      if (ends_block_o) first_block_q <= ends_sector_o;
      if (ends_block_o && first_block_q) {start_q, fresh_valid_q} <= 2'b10;
    end

    if (open_i) begin
      sector_q <= sector_i;
      {position_q, ends_sector_o, fresh_valid_q, first_block_q} <= 10'b1;
    end
  end

endmodule
