"""Each safety rule is proved on the shell's RTL, and each proof fails without its guards."""

import pytest

from qtrunk_fpga import register_map
from qtrunk_fpga.formal import EQUIVALENCE, INDUCTION, Edit, Proof

KEY_ADDRESS = register_map.load().get_child_by_name("key_data").raw_address_offset
NO_REPORTS = Edit(
    "qt_key_store.sv",
    "    if (rst_i || command_i.unstage)",
    "    {corrected_o, uncorrectable_o} <= '0;\n    if (rst_i || command_i.unstage)",
)

TIMING = [
    *(f"u_planner.{name}" for name in ("may_open", "line_free", "announce_q", "must_close")),
    *("u_planner.mid_frame_q", "u_keys.u_sender.ticks_q", "u_keys.u_sender.lasts_q"),
    *("u_keys.u_table.waited_q", "u_keys.retire_received"),
]
ISOLATION_TIMING = [
    *(f"u_rules.u_keys.u_table.{name}" for name in ("waited_q", "staged_words_q", "quiet_q")),
    *("u_rules.u_keys.retire_sent", "u_rules.u_keys.retire_received", "u_slot.hung_o"),
    "u_rules.u_reconfigure.settled",
]


def sending(rule, *free, **parameters):
    parameters["Rule"] = f'"{rule}"'
    return Proof("qt_sending_proof", parameters, starts_at_zero=True, free=[*TIMING, *free])


ANY_KEY = "u_keys.u_table.staged_words_q", "u_keys.u_sender.spent_q"

PROOFS = {
    "no cell without a key": (
        sending("keyed", *ANY_KEY),
        Edit("qt_cell_planner.sv", "Idle && key_i.sending &&", "Idle &&"),
        Edit("qt_send_key.sv", "spent_q || !live_i[number_q]", "spent_q"),
        Edit("qt_key_table.sv", "cells_q[key] == '0 && !claimed", "!claimed"),
    ),
    "no PN twice": (
        sending("next", *ANY_KEY, "u_keys.u_table.quiet_q"),
        Edit("qt_send_key.sv", "&& !(active_q && number_i == number_q)", ""),
        Edit("qt_send_key.sv", "active_q && (switches || stops)", "active_q && stops"),
    ),
    "no staged key twice": (
        sending("fresh"),
        Edit(
            "qt_key_table.sv",
            "if (stages || unstage_q) staged_words_q",
            "if (rst_i) staged_words_q",
        ),
    ),
    "no PN wraps": (sending("end", ANY_KEY[0]),),
    # No search reaches the real end, so the guard is removed at a nearer one.
    "the PNs end": (
        sending("end", ANY_KEY[0], LastPn=2),
        Edit("qt_send_key.sv", "|| (opens_i && at_last_pn_q)", ""),
    ),
    "nothing before its tag": (
        Proof("qt_release_proof", starts_at_zero=True, free=["u_verifier.fresh"]),
        Edit("qt_verifier.sv", "= &tag_matches_q", "= &tag_matches_q[2:0]"),
        Edit("qt_verifier.sv", ".commit_i (accept)", ".commit_i (payload || accept)"),
        Edit("qt_verifier.sv", ".discard_i(judge_q && !accept)", ".discard_i(1'b0)"),
        Edit("qt_verifier.sv", "authentic && live && fresh", "authentic && fresh"),
    ),
    "no read depends on a key": (
        Proof(
            "qt_secrecy_proof",
            {"KeyAddress": KEY_ADDRESS},
            EQUIVALENCE,
            starts_at_zero=True,
            given=[NO_REPORTS],
        ),
        Edit("qt_regs.sv", "decoded_reg_strb.source_low && decoded_req_is_wr", "decoded_req_is_wr"),
    ),
    "no report depends on a key": (
        Proof("qt_store_proof", method=INDUCTION, starts_at_zero=True, free=["u_store.stored"]),
        Edit("qt_key_store.sv", "secded_encode(word_i.word)", "codeword_t'(word_i.word)"),
    ),
    "no test meets a live key": (
        Proof("qt_isolation_proof", starts_at_zero=True, free=ISOLATION_TIMING),
        Edit("qt_slot.sv", "ready && test_keyed_q", "ready && testing_q"),
    ),
    "the code corrects one bit and detects two": (
        Proof("qt_secded_proof", method=INDUCTION),
        Edit("qt_secded_pkg.sv", "$countones(value) == 3", "$countones(value) >= 2"),
    ),
    "commit FIFO": (
        Proof("qt_stream_proof"),
        Edit("qt_commit_fifo.sv", "read_q != commit_q", "read_q != write_q"),
        Edit("qt_commit_fifo.sv", "discard_i ? commit_q : write_d", "write_d"),
    ),
    "FIFO": (
        Proof("qt_stream_proof", {"Buffer": '"fifo"'}),
        Edit("qt_commit_fifo.sv", "write = valid_i && ready_o", "write = valid_i"),
        Edit("qt_commit_fifo.sv", "&& (!fetched_q || fetched_ready)", ""),
    ),
    "spill register": (
        Proof("qt_stream_proof", {"Buffer": '"spill"'}),
        Edit("qt_spill.sv", "if (valid_i && ready_o) spilled_q", "if (valid_i) spilled_q"),
    ),
    "stage": (
        Proof("qt_stream_proof", {"Buffer": '"stage"'}),
        Edit("qt_stage.sv", "if (ready_o) valid_o", "valid_o"),
    ),
    "FIFO between clocks": (
        Proof("qt_crossing_proof", several_clocks=True),
        Edit("qt_cdc_fifo.sv", "write = valid_i && ready_o", "write = valid_i"),
        Edit("qt_cdc_fifo.sv", "dst_reads != dst_writes &&", ""),
    ),
}


@pytest.mark.parametrize("rule", PROOFS)
def test_it_is_proved(rule):
    assert PROOFS[rule][0].verdict() == "proved"


@pytest.mark.parametrize(
    ("rule", "guard"), [(rule, n) for rule in PROOFS for n in range(1, len(PROOFS[rule]))]
)
def test_it_fails_without_a_guard(rule, guard):
    assert PROOFS[rule][0].verdict(PROOFS[rule][guard]) == "refuted"
