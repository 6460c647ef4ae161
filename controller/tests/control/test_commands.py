"""The operators' commands, against a lab."""

import json
import os
import subprocess
import sys

from qtrunk.cli import tables
from qtrunk_lab.testing import LINK, lab_fixture, qtrunk

lab = lab_fixture(engine="cpu", key_rate=1e6)


def rows(lab, *arguments):
    return [line.split() for line in qtrunk(*arguments, "--lab", lab.folder).stdout.splitlines()]


def test_status_has_tables_for_people_and_json_for_scripts(lab):
    starts = [row[:3] for row in rows(lab, "status")]
    assert ["alice-bob", "secured", "aes-256-gcm"] in starts
    assert ["carol", "up", lab.plan.apis["carol"]] in starts
    assert ["L1", "active", "alice,"] in starts
    assert ["plain", "none", "built", "in"] in rows(lab, "ciphers")
    [link] = json.loads(qtrunk("links", "--lab", lab.folder, "--json").stdout)
    assert link["id"] == "alice-bob"


def test_a_links_life(lab):
    rows(lab, "links", "add", "alice", "carol", "--id", "east", "--cipher", "ASCON-AEAD128")
    rows(lab, "set", "east", "--rekey-interval", "auto", "--rekey-bytes", "1e9")
    remark = rows(lab, "set", "alice-bob", "--cipher", "AES-128-GCM")[-1]
    assert " ".join(remark).startswith("Both ends send with aes-128-gcm, ")
    shown = rows(lab, "links", "show", "east")
    for row in (
        ["cipher", "ascon-aead128"],
        ["rekey_interval_s", "auto"],
        ["rekey_bytes", "1000000000"],
    ):
        assert row in shown
    for action, state in (("zeroize", "blocked"), ("resume", "secured"), ("rotate", "secured")):
        assert rows(lab, action, "east")[1][:2] == ["east", state]
    qtrunk("links", "--lab", lab.folder, "delete", "east")
    assert len(lab.api.get("/v1/links")) == 1


def test_resume_answers_only_once_the_link_sends(lab):
    for _ in range(20):
        lab.api.post(f"{LINK}/zeroize")
        link = lab.api.post(f"{LINK}/resume")
        assert (link["state"], link["reason"]) == ("secured", "")


def test_a_refusal_is_one_line(lab):
    for arguments, status, reason in [
        (("set", "alice-bob", "--cipher", "rot13"), 1, "the known ones are aes-128-gcm"),
        (("set", "alice-bob", "--rekey-bytes", "many"), 2, "--rekey-bytes"),
        (("rotate", "../nodes"), 1, "../nodes"),
    ]:
        [line] = qtrunk(*arguments, "--lab", lab.folder, status=status).stderr.splitlines()
        assert reason in line


def test_another_controller_is_named_in_the_environment(lab):
    described = lab.description
    environment = os.environ | {
        f"QTRUNK_{name.upper()}": described[name] for name in ("controller", "token", "ca")
    }
    assert "alice" in qtrunk("nodes", env=environment).stdout
    completing = {
        "_QTRUNK_COMPLETE": "bash_complete",
        "COMP_WORDS": "qtrunk rotate al",
        "COMP_CWORD": "2",
    }
    assert qtrunk(env=environment | completing).stdout == "plain,alice-bob\n"
    del environment["QTRUNK_CA"]
    assert "certificate verify failed" in qtrunk("nodes", env=environment, status=1).stderr


def test_watch_says_who_did_what(lab):
    command = [sys.executable, "-m", "qtrunk", "watch", "--history", "--json", "--lab", lab.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            events = map(json.loads, watch.stdout)
            assert next(events)["kind"] == "node.enrolled"
            rows(lab, "spans", "stop", "L3")
            event = next(event for event in events if event["kind"] == "span.stopped")
            assert (event["subject"], event["caller"]) == ("L3", "lab")
        finally:
            watch.kill()


def test_text_from_the_network_cannot_steer_the_terminal():
    [line] = tables.reasons([{"id": "a", "reason": "[red]\x1b[2J\n"}])
    assert (line.plain, line.spans) == (r"a: [red]\x1b[2J\n", [])
