"""What agents write in their audit logs."""

import hashlib
import json
import signal
import subprocess

from qtrunk.generated import agent_pb2 as pb
from qtrunk.programs import find_program
from qtrunk_lab.ports import HOST
from qtrunk_lab.testing import wait_for

from .pair import LINK, refusal


def test_each_change_key_and_alarm_is_there_at_both_ends(pair):
    pair.secure(rekey_interval_s=0.001)
    wait_for(pair.alice.link, lambda link: link.keys.consumed > 300)
    pair.authority.issue("alice", pair.alice.folder, [HOST])
    pair.alice.process.send_signal(signal.SIGHUP)
    wait_for(lambda: pair.alice.audit("--kind=signer"), lambda signers: len(signers) == 2)
    last = pair.alice.apply(cipher="aes-128-gcm", rekey_interval_s=0)
    with refusal("POLICY"):
        pair.alice.apply(cipher="plain")
    pair.bob.call("ZeroizeLink", id=LINK)
    pair.await_state(pb.LINK_STATE_BLOCKED)
    switches = [end.link().keys.switches for end in pair.ends]
    for end in pair.ends:
        end.process.stop()

    changes = [e for end in pair.ends for e in end.audit("--kind=change")]
    assert [(c["by"], c["action"], c.get("settings", {}).get("cipher")) for c in changes] == [
        ("controller", "apply", "aes-256-gcm"),
        ("controller", "apply", "aes-128-gcm"),
        ("controller", "apply", "plain"),
        ("controller", "zeroize", None),
    ]
    assert [change["outcome"] == "done" for change in changes] == [True, True, False, True]
    assert pair.bob.audit("--kind=link")[-1]["settings"]["cipher"] == "aes-128-gcm"

    keys = [end.audit("--keys") for end in pair.ends]
    assert list(map(len, keys)) == switches
    assert [key["key_id"] for key in keys[0]] == [key["key_id"] for key in keys[1]]
    for end, intervals in zip(pair.ends, keys, strict=True):
        assert (intervals[-1]["key_id"], intervals[-1]["cipher"]) == (last.key_id, "aes-128-gcm")
        assert intervals[-1]["until"] == end.audit("--kind=key_end")[-1]["time"]
        raised = [(a["alarm"], a["reason"]) for a in end.audit("--kind=alarm") if a["raised"]]
        assert ("blocked", "zeroized at bob") in raised
        start, stop = end.audit("--kind=start", "--kind=stop")
        assert start["config_sha256"] == hashlib.sha256(end.file.read_bytes()).hexdigest()
        assert stop["error"] is None


def test_a_killed_agent_goes_on_with_the_same_log(pair):
    pair.secure(rekey_interval_s=0.001)
    wait_for(lambda: pair.alice.audit("--keys"), lambda keys: len(keys) > 100)
    command = [find_program("qtrunk-audit"), "export", pair.alice.folder / "state"]
    head = pair.folder / "head.json"
    head.write_bytes(subprocess.check_output([*command, "--ca", pair.controller.ca]))
    pair.alice.process.kill()
    pair.alice.start()
    pair.alice.process.stop()
    starts = pair.alice.audit("--kind=start", "--head", head)
    assert starts[0]["n"] < json.loads(head.read_text())["head"]["size"] <= starts[1]["n"]
