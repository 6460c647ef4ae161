"""Two real agents on the cpu engine, keyed by the emulated QKD network."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import tomli_w

from cpu_bench.sites import ENDS, A, B, Site, running, wait_until
from qtrunk.generated import agent_pb2, agent_pb2_grpc
from qtrunk.pki import Authority, Credentials
from qtrunk.programs import find_program
from qtrunk_lab.part import Part
from qtrunk_qkd.ready import Ready

_API_PORT, _PEER_PORT, _LINE_PORT = 7400, 7401, 7402
_LINK = "bench"


@dataclass(frozen=True)
class Setup:
    cipher: str = "aes-256-gcm"
    udp: bool = True
    ports: int = 1
    taps: bool = True
    """Otherwise each client is an existing interface: one end of a veth pair."""
    numbered_frames_per_s: int = 0
    rekey_interval_s: float = 1


@contextmanager
def key_managers(folder: Path) -> Iterator[Ready]:
    command = [sys.executable, "-m", "qtrunk_qkd", "--dir", str(folder), "--key-rate", "1e8"]
    with running(Part("qkd", [*command, "--bind", A.management], folder)) as part:
        yield Ready.model_validate_json(part.await_ready())


class Agents:
    """Ends with `stack`. The link is secured when this returns."""

    def __init__(self, setup: Setup, network: Ready, folder: Path, stack: ExitStack) -> None:
        authority = Authority.create(folder / "ca", "benchmark")
        caller = authority.issue("bench", folder / "bench")
        trust = grpc.ssl_channel_credentials(
            *(path.read_bytes() for path in (caller.ca, caller.key, caller.certificate))
        )
        self.pids: list[int] = []
        self._apis = {}
        for site, far in reversed(ENDS):
            own = authority.issue(site.name, folder / site.name, [site.management])
            file = folder / site.name / "agent.toml"
            file.write_text(tomli_w.dumps(_tables(setup, site, far, own, network)))
            for port in range(0 if setup.taps else setup.ports):
                site.ip(f"link add host{port} type veth peer in{port}", f"link set in{port} up")
                stack.callback(site.ip, f"link delete in{port}")
            command = site.command(find_program("qtrunk-agent"), "--config", file)
            part = stack.enter_context(running(Part(site.name, command, folder)))
            part.await_ready()
            self.pids.append(part.pid)
            for port in range(setup.ports):
                site.add_host(f"host{port}", port)
            channel = grpc.secure_channel(f"{site.management}:{_API_PORT}", trust)
            self._apis[site] = agent_pb2_grpc.AgentServiceStub(stack.enter_context(channel))
        wait_until(lambda: self._secured(A) and self._secured(B), "the link")

    def link(self, site: Site) -> agent_pb2.Link:
        request = agent_pb2.GetAgentRequest(with_traffic=True)
        agent: agent_pb2.Agent = self._apis[site].GetAgent(request, timeout=30)
        return agent.lines[0].link

    def _secured(self, site: Site) -> bool:
        return self.link(site).state == agent_pb2.LINK_STATE_SECURED


def _tls(credentials: Credentials) -> dict[str, str]:
    paths = credentials.certificate, credentials.key, credentials.ca
    return dict(zip(("certificate", "private_key", "ca"), map(str, paths), strict=True))


def _tables(setup: Setup, site: Site, far: Site, own: Credentials, qkd: Ready) -> dict[str, Any]:
    udp = {"bind": f"{site.line}:{_LINE_PORT}", "peer": f"{far.line}:{_LINE_PORT}"}
    kind, prefix = ("tap", "host") if setup.taps else ("interface", "in")
    role = "connect" if site == A else "listen"
    line: dict[str, Any] = {
        "name": "line",
        "peer": {"name": far.name, role: f"{B.management}:{_PEER_PORT}"},
        "engine": {
            "kind": "cpu",
            "line": udp if setup.udp else {"interface": "line"},
            "clients": [{"port": port, kind: f"{prefix}{port}"} for port in range(setup.ports)],
            "traffic": setup.numbered_frames_per_s,
        },
    }
    if site == A:
        interval = setup.rekey_interval_s
        line["link"] = {"id": _LINK, "cipher": setup.cipher, "rekey_interval_s": interval}
    sae = qkd.saes[site.name]
    return {
        "format": 1,
        "name": site.name,
        "state_dir": "state",
        "tls": _tls(own),
        "api": {"listen": f"{site.management}:{_API_PORT}", "clients": ["bench"]},
        "kme": {"url": sae.kme, "sae_id": sae.sae_id, **_tls(sae.credentials)},
        "policy": {"allow_unprotected": ["xor", "plain"]},
        "line": [line],
    }
