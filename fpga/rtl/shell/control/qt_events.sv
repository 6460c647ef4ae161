// Says which counter each event in the shell adds to.
module qt_events
  import qt_codes_pkg::*;
  import qt_shell_pkg::*;
(
    input count_t          arrived_i,
    input fate_e           fate_i,
    input count_t          dropped_i,
    input count_t          cell_sent_i,
    input logic            accepted_i,
    input receive_faults_t faults_i,
    input count_t          delivered_i,
    input count_t          overflowed_i,
    input logic            found_i,
    input finding_t        finding_i,
    input upsets_t         upsets_i,

    output count_t counts_o[Counts]
);

  function automatic count_t arrival(fate_e fate, logic [31:0] amount = 1);
    return count_of(arrived_i.valid && fate_i == fate, arrived_i.port, amount);
  endfunction

  function automatic count_t any(logic [2:0] events);
    return count_of(|events, '0, $countones(events));
  endfunction

  assign counts_o[CountInFrames] = arrival(Stored);
  assign counts_o[CountInBytes] = arrival(Stored, arrived_i.amount);
  assign counts_o[CountInDroppedOverflow] = arrival(Overflowed);
  assign counts_o[CountInDroppedSize] = arrival(WrongSize);
  assign counts_o[CountInDroppedDamaged] = arrival(Damaged);
  assign counts_o[CountInDroppedNoKey] = dropped_i;
  assign counts_o[CountInDroppedErased] = arrival(Erased);
  assign counts_o[CountOutFrames] = count_of(delivered_i.valid, delivered_i.port);
  assign counts_o[CountOutBytes] = delivered_i;
  assign counts_o[CountOutDroppedOverflow] = overflowed_i;

  assign counts_o[CountSentCells] = count_of(cell_sent_i.valid);
  assign counts_o[CountSentBytes] = cell_sent_i;
  assign counts_o[CountAcceptedCells] = count_of(accepted_i);
  assign counts_o[CountCellsDroppedOverflow] = count_of(faults_i.overflow);
  assign counts_o[CountCellsDroppedMalformed] = any(faults_i.malformed);
  assign counts_o[CountCellsDroppedNoKey] = any(3'(faults_i.no_key));
  assign counts_o[CountCellsDroppedBadTag] = count_of(faults_i.bad_tag);
  assign counts_o[CountCellsDroppedReplay] = count_of(faults_i.replay);
  assign counts_o[CountBadRecords] = count_of(faults_i.bad_record);
  assign counts_o[CountOrphanedPieces] = count_of(faults_i.orphan);
  assign counts_o[CountAbandonedFrames] = count_of(faults_i.abandoned);
  assign counts_o[CountFramesDroppedSize] = count_of(faults_i.wrong_size);

  assign counts_o[CountGoodFrames] = count_of(found_i && !finding_i.corrupt && !finding_i.reordered);
  assign counts_o[CountLostFrames] = count_of(found_i, '0, finding_i.lost);
  assign counts_o[CountCorruptFrames] = count_of(found_i && finding_i.corrupt);
  assign counts_o[CountReorderedFrames] = count_of(found_i && finding_i.reordered);

  assign counts_o[CountCorrectedUpsets] = count_of(upsets_i.corrected);
  assign counts_o[CountUncorrectableUpsets] = count_of(upsets_i.uncorrectable);
  assign counts_o[CountIllegalStates] = count_of(upsets_i.illegal_state);
  assign counts_o[CountCycles] = count_of(1'b1);

endmodule
