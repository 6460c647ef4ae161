"""Hosts' own traffic across the lab, with each engine and with one of each."""

import os
import subprocess
import sys

import pytest

from qtrunk_lab.options import Options
from qtrunk_lab.testing import LINK, PATIENCE_S, LabUnderTest

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 and "CI" not in os.environ, reason="network namespaces need root"
)

SERVER = """
import socket
server = socket.create_server(("", 7000))
print(flush=True)
connection = server.accept()[0]
connection.sendall(connection.makefile("rb").read())
"""
CLIENT = """
import random, socket, sys
sent = random.Random(1).randbytes(30_000)
connection = socket.create_connection((sys.argv[1], 7000))
connection.sendall(sent)
connection.shutdown(socket.SHUT_WR)
assert connection.makefile("rb").read() == sent
"""


def echo(lab, source, target):
    nodes = lab.description["nodes"]

    def inside(node, program):
        return ["ip", "netns", "exec", nodes[node]["host_netns"], sys.executable, "-Sc", program]

    with subprocess.Popen(inside(target, SERVER), stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            client = [*inside(source, CLIENT), nodes[target]["host_address"]]
            subprocess.run(client, check=True, timeout=PATIENCE_S)
        finally:
            server.kill()


def test_tcp_crosses_boards_software_engines_and_a_mixed_link(tmp_path):
    options = Options(engine="rtl", node_engines={"carol": "cpu"}, hosts=True)
    with LabUnderTest(tmp_path, options) as lab:
        echo(lab, "alice", "bob")
        lab.api.post("/v1/links", {"nodes": ["bob", "carol"]})
        for cipher in ("aes-128-gcm", "camellia-256-gcm", "ascon-aead128"):
            lab.api.patch("/v1/links/bob-carol", {"cipher": cipher})
            lab.await_state("secured", "/v1/links/bob-carol")
            echo(lab, "carol", "bob")
        namespace = lab.description["nodes"]["alice"]["host_netns"]
    assert namespace not in subprocess.check_output(["ip", "netns"], text=True)


def test_a_host_keeps_its_address_when_its_agent_restarts(tmp_path):
    with LabUnderTest(tmp_path, Options(engine="cpu", hosts=True)) as lab:
        echo(lab, "alice", "bob")
        lab.parts["agent-bob"].start()
        lab.await_state("secured")
        lab.api.patch(LINK, {"cipher": "ascon-aead128"})
        echo(lab, "alice", "bob")
