"""Changes of cipher over REST, with frames passing through both boards' RTL."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, permutations

import pytest

from qtrunk.client import ApiError
from qtrunk_lab.testing import LINK, NO_FAULTS, lab_fixture, wait_for

AES, CAMELLIA, ASCON = "aes-256-gcm", "camellia-256-gcm", "ascon-aead128"
REAL = ["aes-128-gcm", "aes-192-gcm", AES, CAMELLIA, ASCON]

lab = lab_fixture(
    engine="rtl",
    unprotected=("alice", "carol"),
    agent_tables={"carol": {"policy": {"ciphers": [AES, "plain", "xor"]}}},
)


def change(lab, cipher, path=LINK):
    link = lab.api.patch(path, {"cipher": cipher})
    assert (link["state"], link["cipher"]) == ("secured", cipher)
    return link


def refused(lab, cipher, path=LINK):
    """The refusal, once traffic is seen to go on under the old cipher."""
    old = lab.link(path)["cipher"]
    with pytest.raises(ApiError) as refusal:
        lab.api.patch(path, {"cipher": cipher})
    assert lab.faults(path) == NO_FAULTS
    link = lab.link(path)
    assert (link["state"], link["cipher"]) == ("secured", old)
    return refusal.value


@pytest.fixture
def ring(lab):
    """Links on the ring's other two lines, which alice and bob lead."""
    paths = {}
    for node in ("alice", "bob"):
        paths[node] = f"/v1/links/{lab.api.post('/v1/links', {'nodes': [node, 'carol']})['id']}"
        lab.await_state("secured", paths[node])
    yield paths
    for path in paths.values():
        lab.api.delete(path)


def test_every_ordered_pair_in_twenty_changes_in_a_row(lab):
    # Steps of 1, 2, 3 and 4 round a ring of five each make a full turn, and use each pair once.
    tour = [REAL[step * count % 5] for step in (1, 2, 3, 4) for count in range(5)] + REAL[:1]
    assert sorted(pairwise(tour)) == sorted(permutations(REAL, 2))
    change(lab, tour[0])
    for old, new in pairwise(tour):
        made = change(lab, new)["last_change"]
        assert (made["from_cipher"], made["to_cipher"]) == (old, new)
        lab.await_traffic()
    assert lab.faults() == NO_FAULTS
    assert lab.link()["traffic"]["dropped_cells"] == 0


def test_requests_during_a_change_wait_their_turn(lab):
    change(lab, AES)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda cipher: change(lab, cipher), [CAMELLIA, ASCON, *REAL]))
    assert lab.faults() == NO_FAULTS


def test_an_unknown_cipher_lists_the_known_ones(lab):
    refusal = refused(lab, "rot13")
    assert refusal.status == 422
    assert refusal.problem["known_ciphers"] == sorted([*REAL, "plain", "xor"])
    assert all(cipher in str(refusal) for cipher in REAL)


def test_both_ends_files_must_allow_a_cipher(lab, ring):
    # Bob allows neither plain nor xor: as the follower, then as the leader. Carol refuses Camellia.
    for cipher, path, refuser in [
        ("plain", LINK, "bob"),
        ("xor", LINK, "bob"),
        ("plain", ring["bob"], "bob"),
        ("xor", ring["bob"], "bob"),
        (CAMELLIA, ring["alice"], "carol"),
    ]:
        refusal = refused(lab, cipher, path)
        assert (refusal.status, refusal.problem["cause"]) == (409, "policy")
        assert refusal.problem["node"] == refuser
        assert refuser in str(refusal) and cipher in str(refusal)
    for cipher in ("xor", "plain", AES):
        change(lab, cipher, ring["alice"])
        assert lab.faults(ring["alice"]) == NO_FAULTS


def test_a_node_that_lost_its_modules_and_its_board_gets_them_again(lab, ring):
    carol, board = lab.parts["agent-carol"], lab.parts["board-carol-to-alice"]
    carol.kill()
    shutil.rmtree(lab.plan.agent_file("carol").parent / "state")
    lab.await_state("down", ring["alice"])
    board.start()
    carol.start()
    lab.await_state("secured", ring["alice"])
    lab.await_traffic(ring["alice"])


def test_a_peer_that_dies_in_mid_change_leaves_the_old_cipher(lab):
    for cipher in (CAMELLIA, AES):  # so that no download comes before the change itself
        change(lab, cipher)
    bob, before = lab.parts["agent-bob"], lab.await_traffic()
    bob.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        request = pool.submit(change, lab, CAMELLIA)
        wait_for(lab.link, lambda link: link["changing_to"] == CAMELLIA)
        bob.kill()
        with pytest.raises(ApiError, match="bob") as refusal:
            request.result()
    assert (refusal.value.status, refusal.value.problem["cause"]) == (503, "peer-down")
    assert lab.await_state("down")["cipher"] == AES

    bob.start()
    assert lab.await_state("secured")["cipher"] == AES
    assert lab.faults() == NO_FAULTS
    assert lab.await_traffic()["dropped_frames"] == before["dropped_frames"]
    change(lab, CAMELLIA)
    assert lab.faults() == NO_FAULTS
