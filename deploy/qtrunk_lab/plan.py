"""The lab's addresses, certificates and configuration files."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import tomli_w

from qtrunk.pki import Authority, Credentials
from qtrunk_lab.hosts import Hosts
from qtrunk_lab.options import Options
from qtrunk_lab.ports import HOST, reserve_address
from qtrunk_qkd.ready import Ready

CPU_FRAMES_PER_S = 2000
_MAX_SOCKET_PATH_BYTES = 107


def _tls(credentials: Credentials) -> dict[str, str]:
    return {
        "certificate": str(credentials.certificate),
        "private_key": str(credentials.key),
        "ca": str(credentials.ca),
    }


class Plan:
    """Peers, the control plane and operators each have a CA of their own, as the KMEs do."""

    def __init__(
        self, folder: Path, options: Options, hosts: Hosts | None, stack: ExitStack
    ) -> None:
        self.folder = folder
        self._options = options
        self._hosts = hosts
        self.faces = {face: reserve_address(stack) for face in ("rest", "grpc", "netconf")}
        self.apis = {node: reserve_address(stack) for node in options.nodes}
        self._channels = {pair: reserve_address(stack) for pair in options.pairs}
        self.lines = {
            end: reserve_address(stack) for pair in options.pairs for end in (pair, pair[::-1])
        }
        self._peer_ca, self._control_ca, self.operators_ca = (
            Authority.create(folder / "pki" / trust, f"qtrunk lab {trust} CA")
            for trust in ("peers", "control", "operators")
        )
        self.signer_key = folder / "pki" / "signer.key"
        self.signer = folder / "pki" / "signer.pub"
        self.controller_file = folder / "controller" / "controller.toml"

    def agent_file(self, node: str) -> Path:
        return self.folder / node / "agent.toml"

    def board_arguments(self, node: str, peer: str) -> list[str]:
        arguments = ["--registers", self._socket(node, peer)]
        arguments += [
            "--line-bind",
            self.lines[node, peer],
            "--line-peer",
            self._far_end(node, peer),
        ]
        if self._hosts:
            arguments += ["--tap", f"0={self._hosts.tap(node, peer)}"]
        if self._options.generates_traffic:
            arguments.append("--traffic")
        return arguments

    def write_agent_file(self, node: str, network: Ready) -> None:
        folder, sae = self.folder / node, network.saes[node]
        policy: dict[str, Any] = {"continue_without_qkd": True}
        if node in self._options.unprotected:
            policy["allow_unprotected"] = ["xor", "plain"]
        tables = {
            "format": 1,
            "name": node,
            "state_dir": "state",
            "tls": _tls(self._peer_ca.issue(node, folder / "peer-tls")),
            "api": {
                "listen": self.apis[node],
                "clients": ["controller"],
                **_tls(self._control_ca.issue(node, folder / "api-tls", [HOST])),
            },
            "kme": {"url": sae.kme, "sae_id": sae.sae_id, **_tls(sae.credentials)},
            "library": {"signers": [str(self.signer)]},
            "policy": policy,
            "line": [self._line(node, peer, network) for peer in self._options.peers_of(node)],
            **self._options.agent_tables.get(node, {}),
        }
        self.agent_file(node).write_text(tomli_w.dumps(tables))

    def write_controller_file(self, network: Ready) -> None:
        folder = self.controller_file.parent
        tables = {
            "format": 1,
            "state_dir": "state",
            "tls": _tls(self.operators_ca.issue("controller", folder / "tls", [HOST, "localhost"])),
            "listen": self.faces,
            "agents": {
                "tls": _tls(self._control_ca.issue("controller", folder / "agents-tls")),
                "sample_interval_s": self._options.sample_interval_s,
            },
            "qkd": {"url": network.management.url, "tls": _tls(network.management.credentials)},
        }
        self.controller_file.write_text(tomli_w.dumps(tables))

    def _line(self, node: str, peer: str, network: Ready) -> dict[str, Any]:
        if (node, peer) in self._channels:
            channel = {"connect": self._channels[node, peer]}
        else:
            channel = {"listen": self._channels[peer, node]}
        return {
            "name": f"to-{peer}",
            "peer": {"name": peer, "sae_id": network.saes[peer].sae_id, **channel},
            "engine": self._engine(node, peer),
        }

    def _engine(self, node: str, peer: str) -> dict[str, Any]:
        if self._options.engine_of(node) == "rtl":
            return {"kind": "rtl", "socket": self._socket(node, peer)}
        return {
            "kind": "cpu",
            "line": {"bind": self.lines[node, peer], "peer": self._far_end(node, peer)},
            "clients": [{"port": 0, "tap": self._hosts.tap(node, peer)}] if self._hosts else [],
            "traffic": CPU_FRAMES_PER_S if self._options.generates_traffic else 0,
        }

    def _far_end(self, node: str, peer: str) -> str:
        return self._options.detours.get((node, peer), self.lines[peer, node])

    def _socket(self, node: str, peer: str) -> str:
        path = self.folder / node / f"board-to-{peer}.sock"
        # A node's agent and boards all run in its folder, which gives a short way to a deep one.
        return (
            str(path)
            if len(bytes(path)) <= _MAX_SOCKET_PATH_BYTES
            else f"/proc/self/cwd/{path.name}"
        )
