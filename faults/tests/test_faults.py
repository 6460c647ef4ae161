"""A seeded minute of the fault suite, and proof that each of its checks can fail."""

import os

import pytest
from scapy.utils import RawPcapReader

from qtrunk_faults import sandbox
from qtrunk_faults.controls import break_promises
from qtrunk_faults.observer import Breach, LineWatch
from qtrunk_faults.report import describe
from qtrunk_faults.rig import PATIENCE_S
from qtrunk_faults.suite import PAIRINGS, Suite
from qtrunk_lab.testing import qtrunk

needs_sandbox = pytest.mark.skipif(
    "CI" not in os.environ and not sandbox.is_possible(), reason="faults need user namespaces"
)


@needs_sandbox
def test_no_fault_breaks_a_promise_and_the_links_come_back():
    outcomes = []
    # How soon they come back depends on the machine, so that is left to `make soak`.
    Suite(trials=100, seed=8, pairings=PAIRINGS, limit_s=PATIENCE_S).run(outcomes.append)
    assert not (failed := [describe(each) for each in outcomes if each.findings]), "\n".join(failed)
    assert len(outcomes) == 100 and all(each.frames and each.cells for each in outcomes)
    kills = [each for each in outcomes if each.faults[0][0] == "kill" and each.lossless]
    assert {each.faults[0][1].split("-")[0] for each in kills} == {
        "agent",
        "controller",
        "emulator",
    }


@needs_sandbox
def test_the_checks_fail_when_a_link_really_breaks_their_promise():
    found = {
        name: {finding.breach for finding in outcome.findings}
        for name, outcome in sandbox.run(break_promises)
    }
    assert found["nothing"] == found["aes-256-gcm, altered"] == set()
    assert found["a cut line"] == {Breach.LOST_FRAME}
    assert found["xor, altered"] == {Breach.CLEAR_TEXT, Breach.FORGED_FRAME}
    assert found["plain, altered"] >= {Breach.CLEAR_TEXT, Breach.FORGED_FRAME}
    assert Breach.REPEATED_FRAME in found["plain, replayed"] - found["plain, altered"]
    assert Breach.NO_RECOVERY in found["a hold"] - found["plain, replayed"]


def test_the_nonce_check_fails_when_a_board_gets_one_key_twice(tmp_path):
    findings = []
    watch = LineWatch(findings)

    def send(key, frame_size):
        options = ["--cipher", "aes-128-gcm", "--test-key", key * 16, "--frame-size", frame_size]
        qtrunk("sim", *options, "--ports", 1, "--frames", 3, "--line-pcap", tmp_path / "line.pcap")
        with RawPcapReader(str(tmp_path / "line.pcap")) as reader:
            for cell, _ in reader:
                watch.cell("alice", cell)
        return {finding.breach for finding in findings}

    assert send("5a", 100) == send("c3", 100) == set()
    assert send("5a", 1000) == {Breach.REPEATED_NONCE}
