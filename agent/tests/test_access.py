"""Who may reach an agent, seen with other people's clients."""

import json
import signal
import subprocess
from pathlib import Path

import grpc
import pytest

from qtrunk.generated import agent_pb2 as pb
from qtrunk.generated.agent_pb2_grpc import AgentServiceStub
from qtrunk.pki import Authority
from qtrunk_lab.ports import HOST
from qtrunk_lab.testing import PATIENCE_S, wait_for

from .pair import LINK, connect, open_channel, tls_files


def run(*command):
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE_S
    )


def test_grpcurl_finds_and_calls_the_api(pair):
    pair.secure()
    files = pair.controller

    def grpcurl(verb, request="{}"):
        tls = ["-cacert", files.ca, "-cert", files.certificate, "-key", files.key]
        done = run("grpcurl", *tls, "-d", request, pair.alice.tables["api"]["listen"], verb)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "qtrunk.agent.v1.AgentService" in grpcurl("list").split()
    assert json.loads(grpcurl("grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    request = json.dumps({"id": LINK, "line": "to-bob", "settings": {"cipher": "aes-128-gcm"}})
    link = json.loads(grpcurl("qtrunk.agent.v1.AgentService/ApplyLink", request))
    assert (link["cipher"], link["state"]) == ("aes-128-gcm", "LINK_STATE_SECURED")


def test_the_api_is_closed_to_other_names_and_other_authorities(pair, tmp_path):
    pair.alice.start()
    foreign = Authority.create(tmp_path / "other", "other CA").issue("controller", tmp_path / "f")
    foreign.ca.write_bytes(pair.controller.ca.read_bytes())
    for credentials in (pair.authority.issue("bob", tmp_path / "b"), foreign):
        channel = open_channel(pair.alice.tables["api"]["listen"], credentials)
        with channel, pytest.raises(grpc.RpcError) as refused:
            AgentServiceStub(channel).GetAgent(pb.GetAgentRequest(), timeout=PATIENCE_S)
        assert refused.value.code() == grpc.StatusCode.UNAVAILABLE
    wait_for(pair.alice.log, lambda log: "names bob, not controller" in log)


@pytest.mark.parametrize(
    ("impostor", "words"), [(0, "does not accept our name"), (1, "carol")], ids=["alice", "bob"]
)
def test_a_peer_under_another_name_gets_no_channel(pair, tmp_path, impostor, words):
    carol = tls_files(pair.authority.issue("carol", tmp_path / "carol"))
    pair.ends[impostor].tables["line"][0]["peer"].update(carol)
    pair.start()
    pair.alice.apply()
    wait_for(pair.alice.link, lambda link: words in link.reason)
    assert not pair.bob.line().peer_connected


def test_openssl_gets_the_hybrid_exchange_or_nothing_and_no_ticket(pair, tmp_path):
    pair.bob.start()
    files, ticket = pair.alice.tables["tls"], tmp_path / "ticket"
    client = ["openssl", "s_client", "-connect", pair.channel_address, "-alpn", "qtrunk-peer/1"]
    client += ["-cert", files["certificate"], "-key", files["private_key"], "-sess_out", ticket]
    assert "group: X25519MLKEM768" in run(*client).stdout
    assert not ticket.exists()
    for weaker in (["-groups", "X25519:P-256"], ["-tls1_2"]):
        assert run(*client, *weaker).returncode != 0


@pytest.mark.parametrize("frame", [b"\0\xff\xff\xff", b"\0\0\0\2\xff\xff", b"\x09\0\0\0"])
def test_a_bad_frame_ends_its_channel_and_no_more(pair, frame):
    pair.bob.start()
    context = pair.authority.issue("alice", pair.folder / "second").client_context()
    context.set_alpn_protocols(["qtrunk-peer/1"])
    with context.wrap_socket(connect(pair.channel_address), server_hostname=HOST) as channel:
        channel.sendall(frame)
        while channel.recv(4096):
            pass
    pair.alice.start()
    wait_for(pair.bob.line, lambda line: line.peer_connected)


def test_new_certificates_are_taken_without_loss_and_a_revoked_peer_is_dropped(pair):
    pair.bob.tables["line"][0]["peer"]["crl"] = str(pair.folder / "ca/crl.pem")
    pair.secure(rekey_interval_s=0.01)

    def expiry(end):
        return {c.expires_unix_s for c in end.call("GetAgent").certificates if c.purpose != "kme"}

    for end in pair.ends:
        before = expiry(end)
        pair.authority.issue(end.tables["name"], end.folder, [HOST], days=2)
        end.process.send_signal(signal.SIGHUP)
        wait_for(lambda end=end: max(expiry(end)), lambda now, before=before: now < min(before))
    assert pair.faults() == {}
    assert "is down" not in pair.alice.log().split("is secured", 1)[1]

    pair.authority.revoke(Path(pair.alice.tables["tls"]["certificate"]))
    pair.bob.process.send_signal(signal.SIGHUP)
    pair.await_state(pb.LINK_STATE_DOWN)
    assert "revoked" in pair.bob.log()


def test_the_agent_can_leave_no_core_dump(pair):
    pair.alice.start()
    limits = Path(f"/proc/{pair.alice.process.pid}/limits").read_text().splitlines()
    assert [line.split()[4:6] for line in limits if "core file" in line] == [["0", "0"]]
