"""What outside clients ask of the controller, as an observer on the line sees it."""

import json
import select
import socket
import ssl
import subprocess
import threading

import pytest
from lxml import etree
from ncclient import manager

from qtrunk.validation import split_address
from qtrunk_lab.options import Options
from qtrunk_lab.testing import LINK, PATIENCE_S, LabUnderTest, wait_for

CLEAR_START = bytes.fromhex("88b50100")


class Relay:
    """Carries the line between alice and bob, and keeps the latest cell from each."""

    def __init__(self):
        self.facing = {node: socket.socket(type=socket.SOCK_DGRAM) for node in ("alice", "bob")}
        for side in self.facing.values():
            side.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
            side.bind(("127.0.0.1", 0))
        self.ends, self.latest = {}, {}
        self.done = threading.Event()

    def address(self, node):
        return "{}:{}".format(*self.facing[node].getsockname())

    def run(self):
        while not self.done.is_set():
            ready = select.select(self.facing.values(), [], [], 0.1)[0]
            for node, peer in (("alice", "bob"), ("bob", "alice")):
                if self.facing[node] in ready:
                    self.latest[node], self.ends[node] = self.facing[node].recvfrom(1 << 16)
                    if peer in self.ends:
                        self.facing[peer].sendto(self.latest[node], self.ends[peer])

    def kinds(self):
        """What protects the latest cells. Only plain and xor leave the tag zero."""
        return {
            "sealed" if any(cell[-16:]) else "plain" if cell[28:32] == CLEAR_START else "xor"
            for cell in list(self.latest.values())
        }


@pytest.fixture(scope="module")
def relay():
    relay = Relay()
    thread = threading.Thread(target=relay.run)
    thread.start()
    yield relay
    relay.done.set()
    thread.join()


@pytest.fixture(scope="module")
def lab(relay, tmp_path_factory):
    options = Options(
        engine="cpu",
        traffic=False,  # an idle line still carries cells
        unprotected=("alice", "bob"),
        detours={("alice", "bob"): relay.address("alice"), ("bob", "alice"): relay.address("bob")},
    )
    with LabUnderTest(tmp_path_factory.mktemp("lab"), options) as lab:
        wait_for(lambda: len(relay.ends) == 2)
        yield lab


def curl(lab, cipher):
    command = ["curl", "-sS", "--fail", "--noproxy", "*", "--cacert", lab["ca"], "-X", "PATCH"]
    command += ["-H", f"Authorization: Bearer {lab['token']}", "-d", json.dumps({"cipher": cipher})]
    subprocess.run([*command, lab["controller"] + LINK], check=True)


def grpcurl(lab, cipher):
    command = ["grpcurl", "-cacert", lab["ca"], "-H", f"authorization: Bearer {lab['token']}"]
    command += ["-d", json.dumps({"id": "alice-bob", "settings": {"cipher": cipher}})]
    subprocess.run(
        [*command, lab["grpc"], "qtrunk.controller.v1.Controller/ChangeLink"], check=True
    )


def ncclient(lab, cipher):
    host, port = split_address(lab["netconf"])
    tls = {"certfile": lab["client_cert"], "keyfile": lab["client_key"], "ca_certs": lab["ca"]}
    with manager.connect_tls(
        host=host, port=port, protocol=ssl.PROTOCOL_TLS_CLIENT, timeout=PATIENCE_S, **tls
    ) as session:
        inputs = f"<link>alice-bob</link><cipher>{cipher}</cipher>"
        rpc = f'<change-cipher xmlns="urn:qtrunk:controller">{inputs}</change-cipher>'
        session.dispatch(etree.fromstring(rpc))


@pytest.mark.parametrize("client", [curl, grpcurl, ncclient])
def test_the_cells_change_with_the_cipher(lab, relay, client):
    assert relay.kinds() == {"sealed"}
    for cipher, kind in (("plain", "plain"), ("xor", "xor"), ("aes-256-gcm", "sealed")):
        client(lab.description, cipher)
        wait_for(relay.kinds, {kind}.__eq__)
