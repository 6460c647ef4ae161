"""What the controller of a lab tells its audit log and Prometheus."""

import time

import pytest

from qtrunk.client import ApiError, Client
from qtrunk.control.audit import REFUSALS_PER_WINDOW
from qtrunk.control.tokens import Role
from qtrunk.pki import Authority
from qtrunk_lab.testing import LINK, lab_fixture, qtrunk, wait_for

lab = lab_fixture(engine="cpu")


@pytest.fixture
def entries(lab, audited):
    """Waits for entries with these fields."""
    state, ca = lab.plan.controller_file.parent / "state", lab.description["ca"]
    return lambda **fields: wait_for(lambda: audited(state, ca, **fields))


def client(lab, token):
    return Client(lab.description["controller"], token, lab.description["ca"])


def test_metrics_follow_the_link_and_the_network(lab, scrape):
    lab.api.patch(LINK, {"cipher": "ascon-aead128"})
    lab.api.post("/v1/qkd/spans/L1/stop")
    wait_for(lambda: scrape(lab.api, "link_cipher_info", cipher="ascon-aead128"))
    for name, labels, expected in [
        ("link_state", {}, [1, 0, 0, 0]),
        ("link_path_span", {"span": "L1"}, []),
        ("link_path_span", {"span": "L3"}, [1]),
        ("link_path_keys_per_second", {}, [pytest.approx(431 / 256, rel=0.01)]),
        ("link_test_frames_total", {"result": "lost"}, [0]),
        ("link_goodput_bytes_per_second", {"clock": "simulated"}, []),
        ("node_up", {}, [1, 1, 1]),
        ("span_up", {}, [0, 1, 1]),
        ("span_qber_ratio", {"span": "L3"}, [pytest.approx(0.0191, rel=0.01)]),
        ("requests_total", {"face": "rest", "operation": "change_link", "outcome": "ok"}, [1]),
        ("request_duration_seconds_count", {"operation": "stop_span"}, [1]),
        ("audit_log_writable", {}, [1]),
    ]:
        assert scrape(lab.api, name, **labels) == expected, name
    assert scrape(lab.api, "link_goodput_bytes_per_second", clock="wall")[0] > 0
    assert min(scrape(lab.api, "certificate_expiry_timestamp_seconds")) > time.time() + 86400
    lab.api.post("/v1/qkd/spans/L1/start")


def test_a_change_has_its_request_and_its_outcome(lab, entries):
    with client(lab, lab.new_token("noc", Role.OPERATOR)) as noc:
        noc.patch(LINK, {"cipher": "aes-128-gcm"})
        for body in ({"cipher": "plain"}, {"cipher": 7}):
            with pytest.raises(ApiError):
                noc.patch(LINK, body)
    entries(by="noc", outcome="invalid")
    found = entries(by="noc", face="rest", **{"from": "127.0.0.1"})
    assert [(e["kind"], e["action"], e.get("asked") or e["outcome"]) for e in found] == [
        ("request", "change_link", {"cipher": "aes-128-gcm"}),
        ("change", "link.changed", "cipher = aes-128-gcm"),
        ("request", "change_link", {"cipher": "plain"}),
        ("refusal", "change_link", "refused"),
        ("refusal", "change_link", "invalid"),
    ]
    assert found[0]["link"] == "alice-bob" and "plain is not allowed" in found[3]["reason"]


def test_alarms_are_raised_and_ended(lab, entries):
    lab.api.post(f"{LINK}/zeroize")
    entries(alarm="link.blocked", raised=True, link="alice-bob")
    lab.api.post(f"{LINK}/resume")
    entries(alarm="link.blocked", raised=False, link="alice-bob")
    for switch, raised in (("--cut", True), ("--mend", False)):
        qtrunk("emulator", "span", "L2", switch, "--dir", lab.emulator_folder)
        entries(alarm="span.cut", raised=raised, span="L2")
    lab.parts["emulator"].kill()
    entries(alarm="qkd.down", raised=True)
    lab.parts["emulator"].start()
    entries(alarm="qkd.down", raised=False)
    lab.parts["agent-carol"].kill()
    entries(alarm="node.down", raised=True, node="carol")
    lab.parts["agent-carol"].start()
    entries(alarm="node.down", raised=False, node="carol")


def test_refusals_are_counted_past_a_limit_and_tokens_changed_while_it_is_down(lab, entries):
    controller = lab.parts["controller"]
    token = lab.new_token("viewer", Role.READ_ONLY)
    with client(lab, token) as viewer, client(lab, "qt_guess") as stranger:
        assert viewer.http.post(f"{LINK}/zeroize").status_code == 403
        for _ in range(300):
            assert stranger.http.get(LINK).status_code == 401
    controller.stop()
    qtrunk("controller", "token", "revoke", "viewer", "--config", lab.plan.controller_file)
    controller.start()

    assert entries(by="viewer", outcome="forbidden")[0]["action"] == "zeroize_link"
    written = len(entries(outcome="unauthenticated"))
    assert written <= 2 * REFUSALS_PER_WINDOW  # they may fall in two windows
    assert written + sum(entry["omitted"] for entry in entries(kind="refusals")) == 300
    entries(action="token.revoked", token="viewer")
    assert entries(action="token.created", token="viewer")[0]["role"] == "read-only"
    assert token not in str(entries()) and "qt_guess" not in str(entries())
    state = lab.plan.controller_file.parent / "state"
    qtrunk("audit", "verify", state, "--ca", lab.description["ca"], "--name", "controller")


def test_renewed_certificates_serve_towards_agents_and_the_qkd_network(lab, entries):
    """The controller's certificate for agents is first replaced by one that they refuse."""
    folder, carol = lab.plan.controller_file.parent / "agents-tls", lab.parts["agent-carol"]
    authority = Authority.open(lab.plan.folder / "pki" / "control")
    for count, (name, state) in enumerate((("impostor", "down"), ("controller", "up")), 1):
        authority.issue(name, folder)
        wait_for(
            lambda n=count: len(entries(event="certificate.renewed", certificate="agents")) == n
        )
        carol.start()
        wait_for(carol.log.read_text, lambda log: "impostor" in log)
        wait_for(lambda up=state: lab.api.get("/v1/nodes/carol")["state"] == up)
    with lab.network.management.credentials.certificate.open("a") as certificate:
        certificate.write("\n")
    entries(event="certificate.renewed", certificate="qkd")
    assert len(lab.api.get("/v1/qkd/spans")) == 3
