// One 16-byte column of the beat buffers, and the place on the ring where it is absorbed. Each
// column has RAMs of its own, so each is read and written just when the lane passes it.
module qt_ascon_block
  import qt_ascon_pkg::*;
#(
  parameter int Index = 0,
  parameter bit Decrypts = 1'b0
) (
  input logic clk_i,

  input logic   write_i,
  input row_t   write_row_i,
  input block_t data_i,

  /* verilator lint_off UNUSEDSIGNAL */
  input  turn_t  fetched_i,   // two cycles away
  input  turn_t  padded_i,    // one cycle away
  input  turn_t  absorbed_i,  // here, with its state
  /* verilator lint_on UNUSEDSIGNAL */
  input  state_t state_i,
  output state_t state_o,

  input  logic   read_i,
  input  row_t   read_row_i,
  output block_t data_o
);

  block_t fetched, block_q, replaced, sum;
  logic [BlockBytes-1:0] taken, padding, replace_q;
  logic tag;

  qt_ram #(.data_t(block_t), .Depth(Rows)) u_input (
    .write_clk_i(clk_i),
    .write_i,
    .write_row_i,
    .data_i,
    .erase_i    (1'b0),
    .clear_i    (1'b0),
    .read_clk_i (clk_i),
    .read_i     (fetched_i.work inside {Associate, Crypt}),
    .read_row_i (fetched_i.row),
    .data_o     (fetched)
  );

  always_comb begin
    padding = '0;
    taken   = '0;
    if (padded_i.bytes[6:4] > 3'(Index)) begin
      taken = '1;
    end else if (padded_i.bytes[6:4] == 3'(Index)) begin
      padding = BlockBytes'(padded_i.pads) << padded_i.bytes[3:0];
      taken   = ~('1 << padded_i.bytes[3:0]);
    end
  end

  always_ff @(posedge clk_i) begin
    block_q <= fetched;
    if (taken != '1) begin
      for (int n = 0; n < BlockBytes; n++) if (!taken[n]) block_q[8*n+:8] <= 8'(padding[n]);
    end
    replace_q <= Decrypts && padded_i.work == Crypt ? taken : '0;
  end

  // Ciphertext takes the place of the rate's bytes. Anything else is added to them.
  always_comb begin
    replaced = '0;
    if (replace_q != '0) begin
      for (int n = 0; n < BlockBytes; n++) replaced[8*n+:8] = {8{replace_q[n]}};
    end
  end

  assign sum = state_i[1:0] ^ block_q;
  assign state_o = {state_i[4:2], state_i[1:0] & ~replaced ^ block_q};
  assign tag = Index * StagesPerBlock == TagStage && absorbed_i.work == Finish;

  qt_ram #(.data_t(block_t), .Depth(Rows)) u_output (
    .write_clk_i(clk_i),
    .write_i    (tag || absorbed_i.work == Crypt),
    .write_row_i(absorbed_i.row),
    .data_i     (tag ? state_i[4:3] : sum),
    .erase_i    (1'b0),
    .clear_i    (1'b0),
    .read_clk_i (clk_i),
    .read_i,
    .read_row_i,
    .data_o
  );

endmodule
