"""Two real agents, alice and bob, with no controller."""

import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import grpc
import httpx
import pytest
import tomli_w

from qtrunk.generated import agent_pb2 as pb
from qtrunk.generated.agent_pb2_grpc import AgentServiceStub
from qtrunk.library import Bundle, signing
from qtrunk.pki import Authority, Credentials
from qtrunk.programs import find_program
from qtrunk_fpga.paths import BUILD
from qtrunk_lab.part import Part
from qtrunk_lab.ports import HOST, reserve_address
from qtrunk_lab.testing import PATIENCE_S, wait_for
from qtrunk_qkd.ready import Ready

from .relay import Relay

LINK = "alice-bob"
PEERS = {"alice": "bob", "bob": "alice"}

needs_root = pytest.mark.skipif(os.geteuid() != 0 and "CI" not in os.environ, reason="needs root")


def tls_files(credentials: Credentials) -> dict[str, str]:
    return {
        "certificate": str(credentials.certificate),
        "private_key": str(credentials.key),
        "ca": str(credentials.ca),
    }


def connect(address: str) -> socket.socket:
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=PATIENCE_S)


def open_channel(address: str, credentials: Credentials) -> grpc.Channel:
    files = (credentials.ca, credentials.key, credentials.certificate)
    options = [
        ("grpc.enable_http_proxy", 0),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 100),
    ]
    tls = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
    return grpc.secure_channel(address, tls, options)


@contextmanager
def emulator(folder: Path, *options: str) -> Iterator[Ready]:
    command = [sys.executable, "-m", "qtrunk_qkd", "--dir", str(folder), "--key-rate", "1e8"]
    part = Part("emulator", [*command, *options], folder)
    try:
        part.launch()
        yield Ready.model_validate_json(part.await_ready())
    finally:
        part.stop()


class Agent:
    """`tables` is its configuration, which each start writes anew."""

    def __init__(self, folder: Path, tables: dict[str, Any], channel: grpc.Channel) -> None:
        self.folder = folder
        self.tables = tables
        self.file = folder / "agent.toml"
        self.process = Part("agent", [find_program("qtrunk-agent"), "--config", self.file], folder)
        self.channel = channel
        self.stub = AgentServiceStub(channel)

    def write_file(self) -> None:
        self.file.write_text(tomli_w.dumps(self.tables))

    def start(self) -> None:
        self.write_file()
        self.process.start()

    def call(self, method: str, **fields: Any) -> Any:
        request = getattr(pb, f"{method}Request")(**fields)
        return getattr(self.stub, method)(request, timeout=PATIENCE_S, wait_for_ready=True)

    def line(self) -> Any:
        return self.call("GetAgent").lines[0]

    def link(self) -> Any:
        return self.line().link

    def traffic(self) -> Any:
        return self.call("GetLink", id=LINK, with_traffic=True).traffic

    def apply(self, **settings: Any) -> Any:
        return self.call(
            "ApplyLink", id=LINK, line=self.tables["line"][0]["name"], settings=settings
        )

    def put_module(self, module: Bundle) -> Any:
        size = 1 << 16
        pieces = [pb.PutModuleRequest(manifest=module.manifest, signature=module.signature)]
        pieces += [
            pb.PutModuleRequest(image_piece=module.image[start : start + size])
            for start in range(0, len(module.image), size)
        ]
        return self.stub.PutModule(iter(pieces), timeout=PATIENCE_S)

    def await_state(self, state: int) -> Any:
        return wait_for(self.link, lambda link: link.state == state)

    def log(self) -> str:
        return self.process.log.read_text()

    def audit(self, *options: str | Path) -> list[Any]:
        """Entries of its audit log, which must be sound."""
        command = [find_program("qtrunk-audit"), "show", self.folder / "state", "--json"]
        command += ["--ca", self.tables["tls"]["ca"], "--name", self.tables["name"], *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0 or re.search("no audit log|no entry is", done.stderr), done
        return list(map(json.loads, done.stdout.splitlines()))

    def scrape(self, credentials: Credentials) -> str:
        url, tls = f"https://{self.tables['metrics']['listen']}", credentials.client_context()
        return httpx.get(f"{url}/metrics", verify=tls, trust_env=False, timeout=PATIENCE_S).text

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


class Pair(ExitStack):
    """Made but not started, so that the agents' tables can be edited. Alice leads."""

    def __init__(self, folder: Path, network: Ready, engine: str = "cpu") -> None:
        super().__init__()
        self.folder = folder
        self.authority = Authority.create(folder / "ca", "test CA")
        self.controller = self.authority.issue("controller", folder / "controller")
        signing.new_key(folder / "signer.key", folder / "signer.pub")
        self.channel_address = reserve_address(self)
        self.boards: dict[str, Part] = {}
        self._lines = {name: reserve_address(self) for name in PEERS}
        self.alice, self.bob = self.ends = [self._agent(name, network, engine) for name in PEERS]

    def start(self) -> None:
        for board in self.boards.values():
            board.start()
        self.bob.start()
        self.alice.start()

    def secure(self, **settings: Any) -> None:
        self.start()
        self.alice.apply(**settings)
        self.await_state(pb.LINK_STATE_SECURED)

    def await_state(self, state: int) -> None:
        for end in self.ends:
            end.await_state(state)

    def relay_line(self) -> Relay:
        relay = Relay(*self._lines.values())
        self.callback(relay.close)
        for end in self.ends:
            end.tables["line"][0]["engine"]["line"]["peer"] = relay.address
        return relay

    def signed(self, module: str) -> Bundle:
        key = signing.load_key(self.folder / "signer.key")
        return signing.sign(Bundle.read(BUILD / "library" / module), key)

    def await_frames(self) -> None:
        for end in self.ends:
            before = end.traffic().checker.good_frames
            wait_for(end.traffic, lambda now, before=before: now.checker.good_frames > before)

    def faults(self) -> dict[str, int]:
        """What has gone wrong on the line so far, once more frames have crossed it."""
        self.await_frames()
        found = {}
        for end in self.ends:
            traffic = end.traffic()
            for field, count in (*traffic.checker.ListFields(), *traffic.line.ListFields()):
                if not field.name.startswith(("good", "sent", "accepted")):
                    found[f"{end.tables['name']}: {field.name}"] = count
        return found

    def _agent(self, name: str, network: Ready, engine: str) -> Agent:
        folder, peer, sae = self.folder / name, PEERS[name], network.saes[name]
        reach = "connect" if name == "alice" else "listen"
        line = {
            "name": f"to-{peer}",
            "peer": {
                "name": peer,
                "sae_id": network.saes[peer].sae_id,
                reach: self.channel_address,
            },
            "engine": self._engine(name, engine),
        }
        tables: dict[str, Any] = {
            "format": 1,
            "name": name,
            "state_dir": "state",
            "tls": tls_files(self.authority.issue(name, folder, [HOST])),
            "api": {"listen": reserve_address(self), "clients": ["controller"]},
            "kme": {"url": sae.kme, **tls_files(sae.credentials)},
            "library": {"signers": ["../signer.pub"]},
            "line": [line],
        }
        channel = self.enter_context(open_channel(tables["api"]["listen"], self.controller))
        agent = Agent(folder, tables, channel)
        self.callback(agent.process.stop)
        return agent

    def _engine(self, name: str, kind: str) -> dict[str, Any]:
        bind, peer = self._lines[name], self._lines[PEERS[name]]
        if kind == "cpu":
            return {"kind": kind, "line": {"bind": bind, "peer": peer}, "traffic": 2000}
        command = [find_program("qtrunk-board"), "serve", "--registers", "board.sock", "--traffic"]
        command += ["--line-bind", bind, "--line-peer", peer]
        board = self.boards[name] = Part("board", command, self.folder / name)
        self.callback(board.stop)
        # The test's folder may be too deep for a socket's address.
        return {"kind": kind, "socket": "/proc/self/cwd/board.sock"}


@contextmanager
def refusal(failure: str, words: str = "", by: str = "alice") -> Iterator[None]:
    """Expects a call to fail."""
    try:
        yield
    except grpc.RpcError as error:
        trailers = dict(error.trailing_metadata())
        found = (trailers.get("qtrunk-failure"), trailers.get("qtrunk-agent"))
        assert found == (f"FAILURE_{failure}", by) and words in error.details(), error
    else:
        raise AssertionError(f"no refusal with {failure}")
