"""A link between two agents with `cpu` engines, keyed from the emulator."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from qtrunk.errors import QtrunkError
from qtrunk.generated import agent_pb2 as pb
from qtrunk_lab.ports import reserve_address
from qtrunk_lab.testing import PATIENCE_S, wait_for

from .pair import LINK, refusal

CIPHERS = ["aes-128-gcm", "camellia-256-gcm", "aes-192-gcm", "ascon-aead128", "aes-256-gcm"]


def test_a_link_in_the_file_needs_no_controller_and_follows_edits(pair):
    declared = pair.alice.tables["line"][0]["link"] = {"id": LINK, "cipher": "aes-128-gcm"}
    pair.start()
    assert pair.bob.await_state(pb.LINK_STATE_SECURED).cipher == "aes-128-gcm"

    pair.alice.apply(cipher="camellia-256-gcm")
    pair.alice.start()
    assert pair.alice.await_state(pb.LINK_STATE_SECURED).cipher == "camellia-256-gcm"
    declared["cipher"] = "aes-192-gcm"
    pair.alice.start()
    assert pair.alice.await_state(pb.LINK_STATE_SECURED).cipher == "aes-192-gcm"
    del pair.alice.tables["line"][0]["link"]
    pair.alice.start()
    wait_for(pair.bob.line, lambda line: not line.HasField("link"))


def test_changes_answer_once_both_ends_send_with_them_and_lose_nothing(pair):
    pair.secure(rekey_interval_s=0)
    pair.await_frames()
    before = pair.alice.link()
    for cipher in CIPHERS:
        link = pair.alice.apply(cipher=cipher, rekey_interval_s=0)
        assert link.cipher == link.last_change.to_cipher == cipher
        assert 0 < link.last_change.key_s + link.last_change.switch_s < link.last_change.total_s
        wait_for(pair.bob.link, lambda now, cipher=cipher: now.settings.cipher == cipher)
    assert (link.key_id, link.keys.consumed) == (before.key_id, before.keys.consumed)
    assert pair.alice.apply(rekey_interval_s=0).keys.switches == link.keys.switches

    with ThreadPoolExecutor(15) as callers:
        list(callers.map(lambda _: pair.alice.call("RotateKey", id=LINK), range(15)))
    link = pair.alice.link()
    assert link.keys.consumed == before.keys.consumed + 15
    wait_for(pair.bob.link, lambda now: now.key_id == link.key_id != before.key_id)
    assert pair.faults() == {}


def test_fast_rotation_by_time_and_by_bytes_loses_nothing(pair):
    pair.secure(rekey_interval_s=0.0005)
    wait_for(pair.alice.link, lambda link: link.keys.consumed > 1000)
    start = pair.alice.apply(rekey_interval_s=0, rekey_bytes=20_000).keys.consumed
    wait_for(pair.alice.link, lambda link: link.keys.consumed > start + 8)
    assert pair.faults() == {}


def test_refusals_name_their_cause_and_their_end(pair):
    pair.alice.tables["policy"] = {"allow_unprotected": ["plain"], "continue_without_qkd": True}
    pair.secure()
    alice = pair.alice
    settings = alice.link().settings
    for failure, words, by, request in [
        ("POLICY", "allow_unprotected", "alice", {"cipher": "xor"}),
        ("POLICY", "allow_unprotected", "bob", {"cipher": "plain"}),
        ("POLICY", "continue_without_qkd", "bob", {"continue_without_qkd": True}),
        ("POLICY", "128 bits", "alice", {"cipher": "aes-128-gcm", "min_strength_bits": 256}),
        ("MODULE_MISSING", "aes-256-gcm", "alice", {"cipher": "des"}),
        ("INVALID", "cipher", "alice", {"cipher": "a\nb"}),
        ("INVALID", "rekey_interval_s", "alice", {"rekey_interval_s": float("nan")}),
        ("INVALID", "max_key_age_s", "alice", {"max_key_age_s": 1e300}),
    ]:
        with refusal(failure, words, by):
            alice.apply(**request)
    with refusal("NOT_LEADER", "alice", by="bob"):
        pair.bob.apply()
    with refusal("LINE_IN_USE", LINK):
        alice.call("ApplyLink", id="other", line="to-bob")
    with refusal("NOT_FOUND", "to-bob"):
        alice.call("ApplyLink", id="other", line="to-carol")
    with refusal("NOT_FOUND"):
        alice.call("RotateKey", id="other")
    with refusal("MODULE_REFUSED", "no engine"):
        alice.put_module(pair.signed("xor"))
    assert [end.link().settings for end in pair.ends] == [settings] * 2
    assert pair.faults() == {}


def test_a_peer_that_dies_in_a_change_leaves_the_old_cipher(pair):
    pair.secure()
    pair.bob.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as caller:
        change = caller.submit(pair.alice.apply, cipher="camellia-256-gcm")
        wait_for(pair.alice.link, lambda link: link.changing_to == "camellia-256-gcm")
        with refusal("CONFLICT", "camellia-256-gcm"):
            pair.alice.apply(cipher="aes-128-gcm")
        pair.bob.process.kill()
        with refusal("PEER_DOWN", "peer bob is down"):
            change.result()
    link = pair.alice.await_state(pb.LINK_STATE_DOWN)
    assert link.cipher == link.settings.cipher == "aes-256-gcm"
    pair.bob.start()
    assert pair.bob.await_state(pb.LINK_STATE_SECURED).cipher == "aes-256-gcm"


def test_zeroize_holds_across_a_kill_until_resumed(pair):
    pair.secure()
    assert pair.bob.call("ZeroizeLink", id=LINK).state == pb.LINK_STATE_BLOCKED
    for end in pair.ends:
        end.start()
    assert pair.alice.await_state(pb.LINK_STATE_BLOCKED).reason == "zeroized at bob"
    with refusal("ZEROIZED"):
        pair.alice.call("RotateKey", id=LINK)
    assert [end.traffic().line.sent_cells for end in pair.ends] == [0, 0]
    assert pair.bob.call("ResumeLink", id=LINK).state == pb.LINK_STATE_SECURED
    pair.await_frames()


def test_a_link_without_its_key_manager_is_blocked_unless_both_ends_allow_more(pair):
    pair.bob.tables["kme"]["url"] = f"https://{reserve_address(pair)}"
    for end in pair.ends:
        end.tables["policy"] = {"continue_without_qkd": True}
    pair.start()
    pair.alice.apply()
    assert "bob's key manager" in pair.alice.await_state(pb.LINK_STATE_BLOCKED).reason
    with refusal("NO_KEY"):
        pair.alice.call("RotateKey", id=LINK)
    assert pair.alice.traffic().line.sent_cells == 0

    pair.alice.apply(continue_without_qkd=True)
    link = pair.bob.await_state(pb.LINK_STATE_STARVED)
    assert link.without_qkd and "without QKD" in link.reason
    pair.await_frames()


def test_the_watch_stream_tells_each_change_at_once(pair):
    pair.secure()
    stream = pair.bob.stub.WatchLines(pb.WatchLinesRequest(interval_s=3600), timeout=PATIENCE_S)
    assert next(stream).link.cipher == "aes-256-gcm"
    pair.alice.apply(cipher="aes-128-gcm")
    assert any(line.link.cipher == "aes-128-gcm" for line in stream)
    for _ in range(2):
        pair.alice.call("DeleteLink", id=LINK)
    assert any(not line.HasField("link") for line in stream)
    stream.cancel()


def test_an_answered_change_outlives_a_kill_even_if_the_file_cannot_be_replaced(pair):
    pair.secure()
    in_the_way = pair.alice.folder / "state/lines/to-bob.new"
    in_the_way.mkdir()
    pair.alice.apply(cipher="aes-128-gcm", rekey_interval_s=0.1 + 0.2)
    with refusal("STORAGE"):
        pair.alice.call("DeleteLink", id=LINK)
    pair.alice.call("ZeroizeLink", id=LINK)
    pair.alice.process.kill()
    pair.alice.start()
    link = pair.alice.link()
    assert (link.settings.cipher, link.settings.rekey_interval_s) == ("aes-128-gcm", 0.1 + 0.2)
    assert link.zeroized


def test_a_torn_change_leaves_the_one_that_was_answered(pair):
    pair.secure()
    (pair.alice.folder / "state/lines/to-bob.new").mkdir()
    for cipher in ("aes-128-gcm", "aes-192-gcm", "ascon-aead128"):
        pair.alice.apply(cipher=cipher)
    pair.alice.process.kill()
    note = pair.alice.folder / "state/lines/to-bob.note"
    note.write_bytes(note.read_bytes().replace(b"ascon", bytes(5)))
    pair.alice.start()
    assert pair.alice.link().settings.cipher == "aes-192-gcm"


def test_state_of_format_1_opens_and_a_later_or_damaged_one_stops_the_agent(pair):
    settings = {
        "cipher": "aes-128-gcm",
        "rekey_interval_s": 2.0,
        "rekey_bytes": 3,
        "min_rekey_interval_s": 0.5,
        "max_key_age_s": 60.0,
        "continue_without_qkd": False,
        "min_strength_bits": 128,
    }
    link = {"id": LINK, "settings": settings}
    record = {
        "format": 1,
        "serial": 1,
        "peer": "bob",
        "declared": None,
        "link": link,
        "zeroized": True,
    }
    file = pair.alice.folder / "state/lines/to-bob.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(record))
    pair.alice.start()
    found = pair.alice.link()
    assert found.zeroized and found.settings == pb.LinkSettings(**settings)

    for text, words in [('{"format": 2}', "newer qtrunk-agent"), ('{"format": 1, "pe', "damaged")]:
        file.write_text(text)
        with pytest.raises(QtrunkError, match=f"to-bob.json: .*{words}"):
            pair.alice.start()
        assert file.read_text() == text
