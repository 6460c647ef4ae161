// The key store reports no damage when there is none, whatever the keys. So its reports say nothing
// about them. The proof is by induction: every word in the store is a codeword.
module qt_store_proof
  import qt_secded_pkg::*;
  import qt_shell_pkg::*;
(
    input logic           clk_i,
    input logic           rst_i,
    input word_write_t    word_i,
    input store_command_t command_i
);

  logic corrected_o, uncorrectable_o;

  qt_key_store u_store (.key_o(), .*);

  function automatic logic whole(codeword_t word);
    return secded_syndrome(word) == '0;
  endfunction

  always_comb begin
    // The table is any RAM that gives back zeros or a word that was written to it.
    assume (whole(u_store.stored));
    assert (!corrected_o && !uncorrectable_o && u_store.syndrome_q == '0);
    assert (whole(u_store.chosen_q) && whole(u_store.checked_q) && whole(u_store.mended_q));
    for (int word = 0; word < KeyWords; word++) assert (whole(u_store.staged_q[word]));
  end

endmodule
