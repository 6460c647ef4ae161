"""Keys on the running lab, with frames passing through both boards' RTL."""

import ssl
import time

import httpx
import pytest

from qtrunk.client import ApiError
from qtrunk_lab.testing import LINK, NO_FAULTS, lab_fixture, wait_for

lab = lab_fixture(engine="rtl")


def kme(lab, node):
    """A client of the node's KME, made from lab.json as an outsider would."""
    described = lab.description["nodes"][node]
    context = ssl.create_default_context(cafile=lab.description["ca"])
    context.load_cert_chain(described["sae_cert"], described["sae_key"])
    return httpx.Client(base_url=f"{described['kme']}/api/v1/keys", verify=context, trust_env=False)


def test_the_link_starts_secured_and_rotates_by_itself(lab):
    first = lab.link()
    assert (first["state"], first["cipher"], first["qkd_path"]) == (
        "secured",
        "aes-256-gcm",
        ["L1"],
    )
    later = wait_for(lab.link, lambda link: link["keys_consumed"] >= first["keys_consumed"] + 2)
    assert later["key_id"] != first["key_id"]
    assert lab.faults() == NO_FAULTS
    assert wait_for(lab.link, lambda link: link["goodput_bps"] > 0)["traffic"]["simulated"]


def test_each_rotation_takes_one_new_key_and_loses_no_frame(lab):
    lab.api.patch(LINK, {"rekey_interval_s": 0})
    before = lab.api.post(f"{LINK}/rotate")  # a rotation by time may have been under way
    rotated = [lab.api.post(f"{LINK}/rotate") for _ in range(10)]
    assert len({link["key_id"] for link in [before, *rotated]}) == 11
    assert rotated[-1]["keys_consumed"] == before["keys_consumed"] + 10
    assert lab.faults() == NO_FAULTS


def test_a_change_of_aes_variant_takes_no_key_and_loses_no_frame(lab):
    lab.api.patch(LINK, {"rekey_interval_s": 0})
    key_id = lab.api.post(f"{LINK}/rotate")["key_id"]
    for cipher in ("aes-128-gcm", "aes-192-gcm", "aes-256-gcm"):
        link = lab.api.patch(LINK, {"cipher": cipher})
        assert (link["state"], link["cipher"], link["key_id"]) == ("secured", cipher, key_id)
        assert link["last_change"]["leader"]["load_s"] == 0
        assert lab.faults() == NO_FAULTS


def test_rotation_by_bytes(lab):
    before = lab.api.patch(LINK, {"rekey_interval_s": 0, "rekey_bytes": 2000})
    wait_for(lab.link, lambda link: link["keys_consumed"] >= before["keys_consumed"] + 2)
    lab.api.patch(LINK, {"rekey_bytes": 0})
    assert lab.faults() == NO_FAULTS


def test_keys_come_from_the_kmes_and_the_link_starves_and_recovers_with_them(lab):
    spans = [span["id"] for span in lab.api.get("/v1/qkd/spans")]
    for span in spans:
        lab.api.post(f"/v1/qkd/spans/{span}/stop")
    before = lab.api.patch(LINK, {"rekey_interval_s": 0})
    with kme(lab, "alice") as alice, kme(lab, "bob") as bob:
        # Take all but three keys, which leaves the link those and its own small stock.
        while (stored := alice.get("/bob/status").json()["stored_key_count"]) > 3:
            alice.get("/bob/enc_keys", params={"number": min(stored - 3, 100)}).raise_for_status()
        lab.api.patch(LINK, {"rekey_interval_s": 0.05})
        starved = lab.await_state("starved")
        assert alice.get("/bob/status").json()["stored_key_count"] == 0
        assert starved["keys_consumed"] >= before["keys_consumed"] + stored
        assert starved["reason"] and starved["qkd_path"] == []
        # Bob's agent has collected this key, so the KME has it no more.
        assert bob.get("/alice/dec_keys", params={"key_ID": starved["key_id"]}).status_code == 400
    with pytest.raises(ApiError) as refusal:
        lab.api.post(f"{LINK}/rotate")
    assert refusal.value.problem["cause"] == "no-key"
    assert lab.faults() == NO_FAULTS

    lab.api.patch(LINK, {"rekey_interval_s": 1})
    for span in spans:
        lab.api.post(f"/v1/qkd/spans/{span}/start")
    assert lab.await_state("secured")["key_id"] != starved["key_id"]
    assert lab.faults() == NO_FAULTS


def test_another_pair_of_the_ring_can_be_linked(lab):
    path = "/v1/links/carol-bob"
    assert lab.api.post("/v1/links", {"nodes": ["carol", "bob"]})["id"] == "carol-bob"
    assert lab.await_state("secured", path)["qkd_path"] == ["L3"]
    assert lab.faults(path) == NO_FAULTS
    lab.api.delete(path)
    assert [link["id"] for link in lab.api.get("/v1/links")] == ["alice-bob"]
    assert lab.faults() == NO_FAULTS


def test_zeroize_stops_frames_until_resume_across_a_restart(lab):
    before = lab.link()
    link = lab.api.post(f"{LINK}/zeroize")
    assert (link["state"], link["key_id"], link["zeroized"]) == ("blocked", None, True)
    with pytest.raises(ApiError, match="zeroized"):
        lab.api.post(f"{LINK}/rotate")
    for name in ("agent-alice", "controller"):
        lab.parts[name].kill()
        lab.parts[name].start()
    lab.await_state("blocked")
    delivered = wait_for(lambda: lab.link()["traffic"])["delivered_frames"]
    time.sleep(1)  # there is nothing to wait for: in this time no frame must come
    assert lab.link()["traffic"]["delivered_frames"] == delivered

    resumed = lab.api.post(f"{LINK}/resume")
    assert resumed["state"] == "secured" and resumed["key_id"] not in (None, before["key_id"])
    faults = lab.faults()
    assert faults["corrupt_frames"] == faults["reordered_frames"] == 0
