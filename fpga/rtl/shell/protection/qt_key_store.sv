// The keys themselves, each word under SECDED from the cycle after it arrives.
//
// A fetch takes a key word by word from the staging register or the table, mends it, writes it to
// the table, and leaves it in key_o, all within FetchCycles. Only key_o depends on a key.
(* keep_hierarchy = "yes" *)
module qt_key_store
  import qt_secded_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,  // erases all, if it lasts a cycle for each word of the table

    input  word_write_t    word_i,
    input  store_command_t command_i,
    output logic [255:0]   key_o,

    output logic corrected_o,
    output logic uncorrectable_o
);

  localparam int unsigned Stages = 4;  // read, choose, check, mend

  typedef struct packed {
    key_fetch_t                  fetch;
    logic [$clog2(KeyWords)-1:0] word;
  } turn_t;

  turn_t turn_q[Stages+1];
  codeword_t [KeyWords-1:0] staged_q;
  codeword_t arriving, stored, chosen_q, checked_q, mended_q;
  syndrome_t syndrome_q;
  logic takes_staged;

  assign arriving = secded_encode(word_i.word);
  assign takes_staged = turn_q[1].fetch.valid && turn_q[1].fetch.source == FromStaging;

  always_ff @(posedge clk_i) begin
    if (command_i.fetch.valid) turn_q[0] <= '{fetch: command_i.fetch, word: '0};
    else if (&turn_q[0].word) turn_q[0].fetch.valid <= 1'b0;
    else turn_q[0].word <= turn_q[0].word + 1'b1;
    for (int stage = 1; stage <= Stages; stage++) turn_q[stage] <= turn_q[stage-1];
    if (rst_i) for (int stage = 0; stage <= Stages; stage++) turn_q[stage] <= '0;
  end

  qt_ram #(.data_t(codeword_t), .Depth(Keys * KeyWords), .Erases(1'b1)) u_table (
      .write_clk_i(clk_i),
      .write_i    (turn_q[Stages].fetch.valid && turn_q[Stages].fetch.keeps),
      .write_row_i({turn_q[Stages].fetch.index, turn_q[Stages].word}),
      .data_i     (mended_q),
      .erase_i    (rst_i),
      .read_clk_i (clk_i),
      .read_i     (1'b1),
      .read_row_i ({turn_q[0].fetch.index, turn_q[0].word}),
      .clear_i    (rst_i || !turn_q[0].fetch.valid || turn_q[0].fetch.source != FromTable),
      .data_o     (stored)
  );

  // Between fetches, zeros flow through every stage.
  always_ff @(posedge clk_i) begin
    if (takes_staged) staged_q <= {codeword_t'('0), staged_q[KeyWords-1:1]};
    else if (word_i.valid && command_i.may_stage) begin
      staged_q <= {arriving, staged_q[KeyWords-1:1]};
    end
    chosen_q <= takes_staged ? staged_q[0] : stored;
    checked_q <= chosen_q;
    {syndrome_q, mended_q, corrected_o, uncorrectable_o} <= '0;
    if (turn_q[2].fetch.valid) syndrome_q <= secded_syndrome(chosen_q);
    if (turn_q[3].fetch.valid) begin
      mended_q <= checked_q ^ secded_error(syndrome_q);
      uncorrectable_o <= secded_uncorrectable(syndrome_q);
      corrected_o <= syndrome_q != '0 && !secded_uncorrectable(syndrome_q);
    end
    if (turn_q[Stages].fetch.valid) key_o <= {mended_q.data, key_o[255:32]};

    if (rst_i || command_i.unstage) staged_q <= '0;
    if (rst_i || command_i.forget) key_o <= '0;
  end

endmodule
