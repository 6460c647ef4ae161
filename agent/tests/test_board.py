"""Agents on simulated boards, which keep their keys while an agent is away."""

from dataclasses import replace

import pytest

from qtrunk.generated import agent_pb2 as pb
from qtrunk_lab.testing import wait_for

from .pair import LINK, Pair, refusal


@pytest.fixture(scope="module")
def pair(tmp_path_factory, network):
    with Pair(tmp_path_factory.mktemp("boards"), network, "rtl") as pair:
        pair.signed("aes-gcm").write(pair.folder / "library/aes-gcm")
        for end in pair.ends:
            end.tables["library"]["folders"] = ["../library"]
        pair.secure()
        yield pair


def test_killing_either_agent_or_both_loses_no_frame(pair):
    for victims in ([pair.alice], [pair.bob], pair.ends):
        pair.await_frames()
        for end in victims:
            end.process.kill()
        for end in victims:
            end.start()
        pair.await_state(pb.LINK_STATE_SECURED)
        pair.alice.call("RotateKey", id=LINK)
    assert pair.faults() == {}


def test_a_module_is_asked_for_delivered_and_timed(pair):
    module = pair.signed("camellia-gcm")
    for end in pair.ends:
        name = end.tables["name"]
        with refusal("MODULE_MISSING", by=name):
            pair.alice.apply(cipher="camellia-256-gcm")
        for image in (module.image[:-1], module.image + b"\0", bytes(len(module.image))):
            with refusal("MODULE_REFUSED", "image", by=name):
                end.put_module(replace(module, image=image))
        assert end.put_module(module).ciphers == ["camellia-256-gcm"]

    change = pair.alice.apply(cipher="camellia-256-gcm").last_change
    for times in (change.leader, change.follower):
        assert min(times.download_s, times.verify_s, times.load_s, times.test_s) > 0
    pair.bob.start()
    assert pair.bob.await_state(pb.LINK_STATE_SECURED).cipher == "camellia-256-gcm"
    assert pair.faults() == {}


def test_rotating_as_fast_as_the_boards_allow_loses_no_frame(pair):
    start = pair.alice.apply(rekey_interval_s=0.001).keys.consumed
    wait_for(pair.alice.link, lambda link: link.keys.consumed > start + 40)
    pair.alice.apply()
    assert pair.faults() == {}


def test_a_board_that_starts_again_is_keyed_again(pair):
    pair.boards["bob"].kill()
    assert "engine fault" in pair.bob.await_state(pb.LINK_STATE_DOWN).reason
    pair.boards["bob"].start()
    pair.await_state(pb.LINK_STATE_SECURED)
    pair.await_frames()
