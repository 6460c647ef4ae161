"""Starts and stops the lab."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from qtrunk.client import Client
from qtrunk.control.tokens import Role
from qtrunk.errors import QtrunkError
from qtrunk.library import Bundle
from qtrunk.programs import find_program
from qtrunk_fpga.paths import BUILD
from qtrunk_lab import folder as lab_folder
from qtrunk_lab import prometheus
from qtrunk_lab.hosts import Hosts, address_of
from qtrunk_lab.opendaylight import launch
from qtrunk_lab.opendaylight.restconf import Restconf
from qtrunk_lab.options import MOUNT, TOKEN_NAME, Options
from qtrunk_lab.part import START_TIMEOUT_S, Part, stop
from qtrunk_lab.plan import Address, Plan
from qtrunk_lab.ports import reserve_address
from qtrunk_qkd.ready import Ready

if TYPE_CHECKING:
    import grpc

_JAVA_START_TIMEOUT_S = 300.0
_MODULES = BUILD / "library"
_QTRUNK = (sys.executable, "-m", "qtrunk")


class Lab:
    """As a context manager, it starts with the link alice-bob secured and leaves nothing behind.

    `parts` holds `emulator`, `controller`, `agent-NODE` and `board-NODE-to-PEER`, and
    `prometheus` and `opendaylight` where the options ask for them.
    """

    def __init__(self, folder: Path, options: Options) -> None:
        self.folder = folder.resolve()
        self.options = options
        self.parts: dict[str, Part] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def restart(self, part: Part) -> None:
        part.start()
        lab_folder.write_description(self.folder, self.description)

    def new_token(self, name: str, role: Role) -> str:
        return self.plan.new_token(name, role)

    def signed_module(self, name: str) -> Bundle:
        """One of the built modules, under this lab's signature."""
        return self.plan.signed_module(_MODULES / name)

    def grpc_channel(self) -> "grpc.Channel":
        import grpc  # a lab that only runs has no use for it

        trust = grpc.ssl_channel_credentials(self._trusted.read_bytes())
        return grpc.secure_channel(self.plan.faces["grpc"], trust, [("grpc.enable_http_proxy", 0)])

    @property
    def description(self) -> dict[str, Any]:
        """What lab.json holds."""
        return {
            "controller": f"https://{self.plan.faces['rest']}",
            "grpc": self.plan.faces["grpc"],
            "netconf": self.plan.faces["netconf"],
            "prometheus": f"http://{self.plan.prometheus}" if self.options.prometheus else None,
            "restconf": self._restconf_url if self.options.opendaylight else None,
            "token": self._token,
            "ca": str(self._trusted),
            "client_cert": str(self._operator.certificate),
            "client_key": str(self._operator.key),
            "library": str(self.library.folder),
            "signer_key": str(self.plan.signer_key),
            "emulator": str(self.emulator_folder),
            "nodes": {node: self._describe_node(node) for node in self.options.nodes},
        }

    @property
    def _restconf_url(self) -> str:
        return f"https://{self.plan.restconf}/restconf"

    def _describe_node(self, node: str) -> dict[str, Any]:
        sae = self.network.saes[node]
        return {
            "pid": self.parts[f"agent-{node}"].pid,
            "host_netns": self._hosts.namespace(node) if self._hosts else None,
            "host_address": address_of(node) if self._hosts else None,
            "kme": sae.kme,
            "sae_id": sae.sae_id,
            "sae_cert": str(sae.certificate),
            "sae_key": str(sae.key),
        }

    def _start(self, stack: ExitStack) -> None:
        root = stack.enter_context(lab_folder.claim(self.folder))
        if self.options.opendaylight:
            launch.find_program()  # builds it here, where the user sees the progress
        self._hosts = Hosts(root, stack) if self.options.hosts else None
        stack.callback(self._stop_parts)
        self.emulator_folder = root / "emulator"
        emulator = self._launch("emulator", self._emulator_command(), self.emulator_folder)
        self.plan = Plan(root, self.options, partial(_loopback, stack), self._hosts)
        boards = [board for node in self.options.nodes for board in self._launch_boards(node)]
        self.network = Ready.model_validate_json(emulator.await_ready())

        self.plan.write_controller_file(self.network)
        self._furnish_operator()
        self.library = self.plan.fill_library(_MODULES)
        # These two are slow to begin their work, so they start early and are awaited last.
        extras = [self._launch_prometheus()] if self.options.prometheus else []
        if self.options.opendaylight:
            extras.append(self._launch_opendaylight())
        serve = [*_QTRUNK, "controller", "serve", "--config", str(self.plan.controller_file)]
        controller = self._launch("controller", serve, self.plan.controller_file.parent)
        for board in boards:
            board.await_ready()
        for part in [*map(self._launch_agent, reversed(self.options.nodes)), controller]:
            part.await_ready()

        self.api = stack.enter_context(
            Client(self.description["controller"], self._token, self._trusted)
        )
        secure_first_link(self.api, self.plan.apis, self.options, self._check_parts)
        for part in extras:
            part.await_ready()
        if self.options.opendaylight:
            self.restconf = Restconf(self._restconf_url, self._token, self._trusted)
            stack.callback(self.restconf.http.close)
            self.restconf.await_mount(MOUNT, START_TIMEOUT_S)
        lab_folder.write_description(self.folder, self.description)

    def _launch(self, name: str, command: list[str], folder: Path) -> Part:
        part = self.parts[name] = Part(name, command, folder)
        part.launch()
        return part

    def _emulator_command(self) -> list[str]:
        command = [*_QTRUNK, "emulator", "run", "--dir", str(self.emulator_folder)]
        command += ["--initial-keys", str(self.options.initial_keys)]
        if self.options.key_rate is not None:
            command += ["--key-rate", str(self.options.key_rate)]
        if self.options.topology is not None:
            command += ["--topology", str(self.options.topology)]
        return command

    def _launch_boards(self, node: str) -> list[Part]:
        if self.options.engine_of(node) != "rtl":
            return []
        boards = []
        for peer in self.options.peers_of(node):
            command = [str(find_program("qtrunk-board")), "serve"]
            command += self.plan.board_arguments(node, peer)
            boards.append(self._launch(f"board-{node}-to-{peer}", command, self.plan.folder / node))
            if self._hosts:
                boards[-1].once_ready = partial(self._hosts.attach, node, [peer])
        return boards

    def _launch_agent(self, node: str) -> Part:
        self.plan.write_agent_file(node, self.network)
        command = [str(find_program("qtrunk-agent")), "--config", str(self.plan.agent_file(node))]
        agent = self._launch(f"agent-{node}", command, self.plan.folder / node)
        if self._hosts and self.options.engine_of(node) == "cpu":
            agent.once_ready = partial(self._hosts.attach, node, self.options.peers_of(node))
        return agent

    def _launch_prometheus(self) -> Part:
        program = prometheus.find_program()
        if program is None:
            raise QtrunkError("prometheus is not installed; in a checkout, run `make setup`")
        self.plan.write_prometheus_folder(self.network)
        folder, address = self.plan.prometheus_folder, self.plan.prometheus
        part = self._launch("prometheus", [program, *prometheus.arguments(folder, address)], folder)
        part.probe = partial(prometheus.answers, address)
        return part

    def _launch_opendaylight(self) -> Part:
        self.plan.write_opendaylight_file()
        file = self.plan.opendaylight_file
        serve = [*_QTRUNK, "opendaylight", "serve", "--config", str(file)]
        part = self._launch("opendaylight", serve, file.parent)
        part.start_timeout_s = _JAVA_START_TIMEOUT_S
        return part

    def _furnish_operator(self) -> None:
        """Makes the token, and what clients need for TLS."""
        plan = self.plan
        self._token = plan.kept_token(TOKEN_NAME, Role.OPERATOR)
        self._operator = plan.operators_ca.issue(TOKEN_NAME, plan.folder / "operator")
        self._trusted = plan.folder / "ca.pem"
        authorities = {plan.operators_ca.ca, *(sae.ca for sae in self.network.saes.values())}
        self._trusted.write_bytes(b"".join({path.read_bytes() for path in authorities}))

    def _check_parts(self) -> None:
        for part in self.parts.values():
            if not part.running:
                raise QtrunkError(f"{part.name} stopped: {part.last_words()}")

    def _stop_parts(self) -> None:
        (self.folder / lab_folder.DESCRIPTION).unlink(missing_ok=True)
        stop(reversed(self.parts.values()))


def _loopback(stack: ExitStack, owner: str, purpose: str) -> Address:
    address = reserve_address(stack)
    return Address(address, address)


def secure_first_link(
    api: Client,
    apis: Mapping[str, str],
    options: Options,
    check: Callable[[], None] = lambda: None,
) -> None:
    """Enrols the nodes, and waits for the link and its frames. `check` may raise to give up."""
    for node in options.nodes:
        enrolled = api.post("/v1/nodes", {"name": node, "address": apis[node]})
        if enrolled["state"] != "up":
            raise QtrunkError(enrolled["reason"])
    link = api.post("/v1/links", {"nodes": options.pairs[0]})
    deadline = time.monotonic() + START_TIMEOUT_S
    while link["state"] != "secured" or (options.generates_traffic and not link["goodput_bps"]):
        check()
        if time.monotonic() > deadline:
            reason = link["reason"] or "no frame arrives"
            raise QtrunkError(f"link {link['id']} is {link['state']}: {reason}")
        time.sleep(0.05)
        link = api.get(f"/v1/links/{link['id']}")
