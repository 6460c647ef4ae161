"""Policy, paths and reconciliation, with real agents on the cpu engine."""

import random
import shutil
import signal
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import tomli_w

from qtrunk.client import ApiError
from qtrunk.errors import QtrunkError
from qtrunk_lab.testing import LINK, NO_FAULTS, lab_fixture, qtrunk, wait_for

lab = lab_fixture(engine="cpu", unprotected=("alice", "bob"))


def refusal(call, *arguments):
    with pytest.raises(ApiError) as raised:
        call(*arguments)
    return raised.value.status, str(raised.value)


def links_at(lab, node):
    return [line["link"] for line in lab.api.get(f"/v1/nodes/{node}")["lines"] if line["link"]]


def test_auto_follows_the_path_round_the_ring_and_back(lab):
    lab.api.patch(LINK, {"rekey_interval_s": "auto"})
    for action, path, rate_bps, interval_s in [
        ("stop", ["L2", "L3"], 431, 0.75),
        ("start", ["L1"], 1762, 0.19),
    ]:
        lab.api.post(f"/v1/qkd/spans/L1/{action}")
        link = lab.link()
        assert (link["qkd_path"], round(link["key_rate_bps"])) == (path, rate_bps)
        wait_for(lab.link, lambda link, s=interval_s: link["effective_rekey_interval_s"] == s)
        assert lab.faults() == NO_FAULTS
    capped = lab.api.patch(LINK, {"min_rekey_interval_s": 5})
    assert (capped["rekey_interval_s"], capped["effective_rekey_interval_s"]) == ("auto", 5)
    lab.api.patch(LINK, {"rekey_interval_s": 1, "min_rekey_interval_s": 0})
    assert refusal(lab.api.post, "/v1/qkd/spans/L9/stop")[0] == 404


def test_a_cut_fibre_moves_the_link_without_a_request(lab):
    for switch, path in (("--cut", ["L2", "L3"]), ("--mend", ["L1"])):
        qtrunk("emulator", "span", "L1", switch, "--dir", lab.emulator_folder)
        wait_for(lab.link, lambda link, path=path: link["qkd_path"] == path)


def test_no_request_goes_under_the_minimum_strength(lab):
    lab.api.patch(LINK, {"cipher": "aes-256-gcm", "min_strength_bits": 192})
    for change in ({"cipher": "ascon-aead128"}, {"cipher": "plain", "min_strength_bits": 0}):
        status, reason = refusal(lab.api.patch, LINK, {**change, "rekey_bytes": 7})
        assert status == 409 and "under the minimum of 192" in reason
    link = lab.link()
    assert (link["cipher"], link["min_strength_bits"], link["rekey_bytes"]) == (
        "aes-256-gcm",
        192,
        0,
    )
    lab.api.patch(LINK, {"min_strength_bits": 0})


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ({"nodes": ["alice", "bob"]}, 409, "link alice-bob exists"),
        ({"nodes": ["bob", "alice"]}, 409, "alice-bob already joins"),
        ({"nodes": ["alice", "alice"]}, 422, "two different nodes"),
        ({"nodes": ["alice", "dave"]}, 422, "dave is not enrolled"),
        ({"nodes": ["alice", "carol"], "cipher": "rot13"}, 422, "aes-256-gcm"),
        ({"nodes": ["alice", "carol"], "cipher": "plain"}, 409, "carol"),
    ],
)
def test_a_refused_link_leaves_nothing(lab, body, status, reason):
    got, detail = refusal(lab.api.post, "/v1/links", body)
    assert got == status and reason in detail, detail
    assert [link["id"] for link in lab.api.get("/v1/links")] == ["alice-bob"]
    wait_for(lambda: links_at(lab, "alice") == ["alice-bob"])


def test_a_node_is_known_by_its_certificate(lab):
    impostor = lab.api.post("/v1/nodes", {"name": "dave", "address": lab.plan.apis["carol"]})
    assert impostor["state"] == "down" and "does not carry the name dave" in impostor["reason"]
    lab.api.delete("/v1/nodes/dave")
    assert refusal(lab.api.delete, "/v1/nodes/bob") == (
        409,
        "delete the links of bob first: alice-bob",
    )
    assert lab.api.patch("/v1/nodes/bob", {"address": lab.plan.apis["carol"]})["state"] == "down"
    assert lab.api.patch("/v1/nodes/bob", {"address": lab.plan.apis["bob"]})["state"] == "up"
    assert lab.faults() == NO_FAULTS


def test_keys_rotate_and_frames_pass_while_the_controller_is_down(lab):
    before = lab.api.patch(LINK, {"rekey_interval_s": 0.2})
    lab.parts["controller"].stop()
    time.sleep(1.5)  # only the controller could tell us when a key has changed
    lab.parts["controller"].start()
    assert lab.await_state("secured")["keys_consumed"] > before["keys_consumed"]
    assert lab.faults() == NO_FAULTS
    lab.api.patch(LINK, {"rekey_interval_s": 1})


def test_a_change_that_a_dying_controller_never_confirmed_is_taken_back(lab):
    lab.api.patch(LINK, {"cipher": "aes-256-gcm"})
    bob, controller = lab.parts["agent-bob"], lab.parts["controller"]
    bob.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        request = pool.submit(lab.api.patch, LINK, {"cipher": "ascon-aead128"})
        wait_for(lab.link, lambda link: link["changing_to"])
        controller.kill()
        bob.send_signal(signal.SIGCONT)
        assert isinstance(request.exception(), QtrunkError)
    controller.start()
    link = wait_for(
        lab.link, lambda link: (link["last_change"] or {}).get("from_cipher") == "ascon-aead128"
    )
    assert link["cipher"] == "aes-256-gcm"
    assert lab.faults() == NO_FAULTS


def test_killing_the_controller_among_changes_keeps_the_confirmed_one(lab):
    chance, controller = random.Random(1), lab.parts["controller"]
    ciphers = ["aes-128-gcm", "camellia-256-gcm", "ascon-aead128"]
    for _ in range(3):
        confirmed = []

        def keep_changing(confirmed=confirmed):
            with suppress(QtrunkError):
                for count in range(10**6):
                    settings = {"cipher": ciphers[count % 3], "rekey_bytes": 10**12 + count}
                    lab.api.patch(LINK, settings)
                    confirmed.append(count)

        with ThreadPoolExecutor() as pool:
            pool.submit(keep_changing)
            wait_for(lambda confirmed=confirmed: confirmed)
            time.sleep(chance.random() / 50)
            controller.kill()
        controller.start()
        stored = lab.link()["rekey_bytes"] - 10**12
        assert stored in (confirmed[-1], confirmed[-1] + 1)  # the answer itself may have been lost
        wait_for(
            lab.link,
            lambda link, c=ciphers[stored % 3]: (link["state"], link["cipher"]) == ("secured", c),
        )
    assert lab.faults() == NO_FAULTS


def test_what_an_absent_node_missed_is_done_on_its_return(lab):
    path = "/v1/links/alice-carol"
    lab.api.post("/v1/links", {"nodes": ["alice", "carol"]})
    lab.parts["agent-alice"].kill()
    assert "node alice" in lab.await_state("down")["reason"]
    assert refusal(lab.api.patch, LINK, {"cipher": "aes-192-gcm"})[0] == 503
    lab.api.delete(path)
    status, reason = refusal(lab.api.post, f"{LINK}/zeroize")
    assert status == 503 and "the hold is stored" in reason
    lab.parts["controller"].start()
    lab.parts["agent-alice"].start()
    wait_for(lambda: links_at(lab, "alice") == ["alice-bob"] and not links_at(lab, "carol"))
    assert lab.await_state("blocked")["zeroized"]
    lab.api.post(f"{LINK}/resume")
    lab.await_state("secured")


def test_a_node_that_lost_its_state_gets_its_link_back(lab):
    lab.api.patch(LINK, {"cipher": "aes-192-gcm"})
    lab.parts["agent-alice"].kill()
    shutil.rmtree(lab.plan.agent_file("alice").parent / "state")
    lab.parts["agent-alice"].start()
    assert lab.await_state("secured")["cipher"] == "aes-192-gcm"
    lab.await_traffic()


def test_a_hold_outlives_the_loss_of_both_agents_state(lab):
    lab.api.post(f"{LINK}/zeroize")
    for node in ("alice", "bob"):
        lab.parts[f"agent-{node}"].kill()
        shutil.rmtree(lab.plan.agent_file(node).parent / "state")
    for node in ("alice", "bob"):
        lab.parts[f"agent-{node}"].start()
        wait_for(lambda node=node: not links_at(lab, node))
    assert refusal(lab.api.patch, LINK, {"cipher": "aes-128-gcm"})[0] == 409
    assert lab.link()["zeroized"] and not links_at(lab, "alice")
    lab.api.post(f"{LINK}/resume")
    lab.await_state("secured")


def test_the_controllers_own_minimum_cannot_be_lowered_by_a_request(lab):
    lab.api.patch(LINK, {"cipher": "aes-256-gcm"})
    tables = tomllib.loads(lab.plan.controller_file.read_text())
    lab.plan.controller_file.write_text(
        tomli_w.dumps(tables | {"policy": {"min_strength_bits": 128}})
    )
    lab.parts["controller"].start()
    lab.await_state("secured")
    assert "under the minimum of 128" in refusal(lab.api.patch, LINK, {"cipher": "xor"})[1]
