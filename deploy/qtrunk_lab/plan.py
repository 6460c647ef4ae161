"""The lab's addresses, certificates and configuration files.

Each part's folder holds all that the part reads, so the same plan also serves for containers. It
may be written again over its own files: authorities, the signer and tokens then stay.
"""

import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from qtrunk.control.config import load_config
from qtrunk.control.database import open_database
from qtrunk.control.problems import Conflict
from qtrunk.control.tokens import Role, Tokens
from qtrunk.errors import QtrunkError
from qtrunk.library import Bundle, Library, signing
from qtrunk.library.store import module_folders
from qtrunk.pki import Authority, Credentials
from qtrunk.validation import split_address
from qtrunk_lab import prometheus
from qtrunk_lab.hosts import Hosts
from qtrunk_lab.opendaylight import config as opendaylight
from qtrunk_lab.opendaylight.state import State
from qtrunk_lab.options import MOUNT, TOKEN_NAME, Options
from qtrunk_lab.ports import HOST
from qtrunk_qkd.ready import Ready

CPU_FRAMES_PER_S = 2000
_MAX_SOCKET_PATH_BYTES = 107


class Address(NamedTuple):
    """HOST:PORT for the part that listens, and for those that call it."""

    bind: str
    reach: str


def tls_table(credentials: Credentials) -> dict[str, str]:
    return {
        "certificate": str(credentials.certificate),
        "private_key": str(credentials.key),
        "ca": str(credentials.ca),
    }


def _hosts(*addresses: str) -> list[str]:
    return [HOST, "localhost", *(split_address(address)[0] for address in addresses)]


def _authority(folder: Path) -> Authority:
    if (folder / "ca.key").exists():
        return Authority.open(folder)
    return Authority.create(folder, f"qtrunk lab {folder.name} CA")


class Plan:
    """Peers, the control plane and operators each have a CA of their own, as the KMEs do.

    `address` gives the address for a part's name and a purpose.
    """

    def __init__(
        self,
        folder: Path,
        options: Options,
        address: Callable[[str, str], Address],
        hosts: Hosts | None = None,
    ) -> None:
        self.folder = folder
        self._options = options
        self._hosts = hosts
        self.binds: dict[str, str] = {}
        """Where a part listens, by the address that others call. Those are the ones below."""

        def place(owner: str, purpose: str) -> str:
            bind, reach = address(owner, purpose)
            self.binds[reach] = bind
            return reach

        self.faces = {face: place("controller", face) for face in ("rest", "grpc", "netconf")}
        self.apis = {node: place(node, "api") for node in options.nodes}
        self.metrics = {node: place(node, "metrics") for node in options.nodes}
        self._channels = {(a, b): place(b, f"channel-from-{a}") for a, b in options.pairs}
        ends = [end for pair in options.pairs for end in (pair, pair[::-1])]
        self.lines = {(node, peer): place(node, f"line-to-{peer}") for node, peer in ends}
        self.prometheus = place("prometheus", "web")
        self.restconf = place("opendaylight", "restconf")

        self._peer_ca, self._control_ca, self.operators_ca = (
            _authority(folder / "pki" / trust) for trust in ("peers", "control", "operators")
        )
        self.signer_key = folder / "pki" / "signer.key"
        self.signer = folder / "pki" / "signer.pub"
        if not self.signer_key.exists():
            signing.new_key(self.signer_key, self.signer)
        self.controller_file = folder / "controller" / "controller.toml"
        self.prometheus_folder = folder / "prometheus"
        self.opendaylight_file = folder / "opendaylight" / "opendaylight.toml"

    def agent_file(self, node: str) -> Path:
        return self.folder / node / "agent.toml"

    def board_arguments(self, node: str, peer: str) -> list[str]:
        arguments = ["--registers", self._socket(node, peer)]
        arguments += ["--line-bind", self.binds[self.lines[node, peer]]]
        arguments += ["--line-peer", self._far_end(node, peer)]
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
        api, metrics = self.apis[node], self.metrics[node]
        api_tls = tls_table(self._control_ca.issue(node, folder / "api-tls", _hosts(api, metrics)))
        tables = {
            "format": 1,
            "name": node,
            "state_dir": "state",
            "tls": tls_table(self._peer_ca.issue(node, folder / "peer-tls")),
            "api": {"listen": self.binds[api], "clients": ["controller"], **api_tls},
            "metrics": {"listen": self.binds[metrics], "clients": ["prometheus"], **api_tls},
            "kme": {"url": sae.kme, "sae_id": sae.sae_id, **tls_table(sae.credentials)},
            "library": {"signers": [str(shutil.copy(self.signer, folder))]},
            "policy": policy,
            "line": [self._line(node, peer, network) for peer in self._options.peers_of(node)],
            **self._options.agent_tables.get(node, {}),
        }
        self.agent_file(node).write_text(tomli_w.dumps(tables))

    def write_controller_file(self, network: Ready) -> None:
        folder, hosts = self.controller_file.parent, _hosts(*self.faces.values())
        tables = {
            "format": 1,
            "state_dir": "state",
            "tls": tls_table(self.operators_ca.issue("controller", folder / "tls", hosts)),
            "listen": {face: self.binds[address] for face, address in self.faces.items()},
            "agents": {
                "tls": tls_table(self._control_ca.issue("controller", folder / "agents-tls")),
                "sample_interval_s": self._options.sample_interval_s,
            },
            "qkd": {
                "url": network.management.url,
                "tls": tls_table(network.management.credentials),
            },
        }
        self.controller_file.write_text(tomli_w.dumps(tables))

    # The methods from here to `_line` need the controller's file.

    def new_token(self, name: str, role: Role) -> str:
        with closing(open_database(load_config(self.controller_file).database)) as database:
            return Tokens(database).create(name, role)

    def kept_token(self, name: str, role: Role) -> str:
        """The same token at each call."""
        file = self.folder / "pki" / f"{name}.token"
        if not file.exists():
            token = self.new_token(name, role)
            file.touch(mode=0o600)
            file.write_text(token)
        return file.read_text()

    def signed_module(self, folder: Path) -> Bundle:
        return signing.sign(Bundle.read(folder), signing.load_key(self.signer_key))

    def fill_library(self, modules: Path) -> Library:
        """Signs the built modules in that folder for the controller, if any node has boards."""
        library = Library(load_config(self.controller_file).library)
        if self._options.has_boards:
            folders = module_folders(modules)
            if not folders:
                raise QtrunkError(
                    "no cipher module is built: run `make setup`, or use --engine cpu"
                )
            for folder in folders:
                library.add(self.signed_module(folder))
        return library

    def write_prometheus_folder(self, network: Ready) -> None:
        prometheus.furnish(
            self.prometheus_folder,
            agents=self.metrics,
            agents_tls=self._control_ca.issue("prometheus", self.prometheus_folder / "agents"),
            controller=self.faces["rest"],
            controller_ca=self.operators_ca.ca,
            token=self.kept_token("prometheus", Role.READ_ONLY),
            emulator=network.monitor,
        )

    def write_opendaylight_file(self) -> None:
        """RESTCONF then takes the same token as the controller, the one named `lab`."""
        folder = self.opendaylight_file.parent
        self.kept_token("opendaylight", Role.OPERATOR)  # gives the certificate below its role
        tls = tls_table(
            self.operators_ca.issue("opendaylight", folder / "tls", _hosts(self.restconf))
        )
        tables = {
            "format": 1,
            "state_dir": "state",
            "listen": self.binds[self.restconf],
            "tls": {"certificate": tls["certificate"], "private_key": tls["private_key"]},
            "controller": [{"name": MOUNT, "address": self.faces["netconf"], "tls": tls}],
        }
        self.opendaylight_file.write_text(tomli_w.dumps(tables))
        state = State(opendaylight.load(self.opendaylight_file).state_dir)
        with suppress(Conflict):
            state.add_token(TOKEN_NAME, Role.OPERATOR, self.kept_token(TOKEN_NAME, Role.OPERATOR))

    def _line(self, node: str, peer: str, network: Ready) -> dict[str, Any]:
        if (node, peer) in self._channels:
            channel = {"connect": self._channels[node, peer]}
        else:
            channel = {"listen": self.binds[self._channels[peer, node]]}
        return {
            "name": f"to-{peer}",
            "peer": {"name": peer, "sae_id": network.saes[peer].sae_id, **channel},
            "engine": self._engine(node, peer),
        }

    def _engine(self, node: str, peer: str) -> dict[str, Any]:
        if self._options.engine_of(node) == "rtl":
            return {"kind": "rtl", "socket": self._socket(node, peer)}
        bind = self.binds[self.lines[node, peer]]
        return {
            "kind": "cpu",
            "line": {"bind": bind, "peer": self._far_end(node, peer)},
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
