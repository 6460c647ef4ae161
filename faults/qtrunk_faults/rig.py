"""A lab of one link, with a wire, disks and clocks that faults can reach. It needs the sandbox."""

import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from typing import Any

import grpc
import tomli_w

from qtrunk.errors import QtrunkError
from qtrunk.generated import agent_pb2 as pb
from qtrunk.generated.agent_pb2_grpc import AgentServiceStub
from qtrunk.pki import Credentials
from qtrunk.programs import find_program
from qtrunk_faults import sandbox
from qtrunk_faults.wire import PEERS, Wire
from qtrunk_lab.folder import PARTS
from qtrunk_lab.lab import Lab
from qtrunk_lab.options import FIRST_LINK, Options
from qtrunk_lab.part import Part

LINK = f"/v1/links/{FIRST_LINK}"
SPAN = "fibre"
POOL_KEYS = 200
DISKS = (*PEERS, "controller")
CLOCKS = (*DISKS, "emulator")
PATIENCE_S = 60.0

_FAKETIME = Path(sys.prefix, "lib/faketime/libfaketimeMT.so.1")
_TOPOLOGY = {
    "format": 1,
    "nodes": [{"id": node} for node in PEERS],
    "spans": [{"id": SPAN, "ends": list(PEERS), "loss_db": 5}],
}


class Rig(Lab):
    """Alice leads. `engines` are hers and Bob's."""

    def __init__(self, home: Path, wire: Wire, engines: Sequence[str], unprotected: bool) -> None:
        topology = home / "topology.toml"
        topology.write_text(tomli_w.dumps(_TOPOLOGY))
        options = Options(
            node_engines=dict(zip(PEERS, engines, strict=True)),
            key_rate=256 * POOL_KEYS,
            traffic=False,
            unprotected=tuple(PEERS) if unprotected else (),
            detours={line: wire.far_end(line[0]) for line in PEERS.items()},
            pairs=(("alice", "bob"),),
            topology=topology,
        )
        super().__init__(home / "lab", options)
        self.home = home
        self.wire = wire
        self.tables: dict[str, dict[str, Any]] = {}
        """Each agent's configuration."""
        self._agents: dict[str, AgentServiceStub] = {}
        _copy_faketime(home)
        for name in CLOCKS:
            self.set_clock(name, 0)

    def disk(self, name: str) -> Path:
        """Holds that part's state and logs."""
        return self.home / "disks" / name

    def set_clock(self, name: str, ahead_s: int) -> None:
        draft = self.home / "clock"
        draft.write_text(f"{ahead_s:+}\n")
        draft.replace(self.home / f"clock-{name}")

    def agent(self, node: str) -> pb.Agent | None:
        try:
            return self._agents[node].GetAgent(pb.GetAgentRequest(), timeout=PATIENCE_S)
        except grpc.RpcError:
            return None

    def link_at(self, node: str) -> pb.Link:
        """Empty while the agent does not answer."""
        agent = self.agent(node)
        return agent.lines[0].link if agent else pb.Link()

    def logs(self, lines: int) -> str:
        return "\n".join(
            f"{name}: {line}"
            for name, part in self.parts.items()
            for line in part.log.read_text(errors="replace").splitlines()[-lines:]
        )

    def audit_faults(self) -> Iterator[str]:
        """Stops the parts that keep an audit log, and verifies each."""
        trust = [f"--ca={ca}" for ca in (self.folder / PARTS).glob("pki/*/ca.pem")]
        for name in DISKS:
            self.parts[f"agent-{name}" if name in PEERS else name].stop()
            command = [find_program("qtrunk-audit"), "verify", self.disk(name) / "state"]
            done = subprocess.run([*map(str, command), *trust], capture_output=True, text=True)
            if done.returncode:
                yield f"{name}: {done.stdout}{done.stderr}".strip()

    def watch_agents(self, stack: ExitStack) -> None:
        tls = tomllib.loads(self.plan.controller_file.read_text())["agents"]["tls"]
        for node, tables in self.tables.items():
            channel = open_channel(tables["api"]["listen"], tls_files(tls))
            self._agents[node] = AgentServiceStub(stack.enter_context(channel))
            # A leap of the clock may leave no chance to connect later.
            grpc.channel_ready_future(channel).result(PATIENCE_S)

    def _launch(self, name: str, command: list[str], folder: Path) -> Part:
        kind = name.split("-")[0]
        site = folder.name
        if kind == "emulator":  # it starts first
            for disk in DISKS:
                (self.folder / PARTS / disk).symlink_to(self.disk(disk))
            command = [*command, "--pool-keys", str(POOL_KEYS), "--port", "9000"]
        elif kind == "board":
            command = [*command, "--interface", f"0={self.wire.interface(site)}"]
        elif kind == "agent":
            self._rewire(site)
        clock = [
            f"LD_PRELOAD={self.home / _FAKETIME.name}",
            f"FAKETIME_TIMESTAMP_FILE={self.home / f'clock-{site}'}",
            "FAKETIME_NO_CACHE=1",
            "DONT_FAKE_MONOTONIC=1",  # as when a real clock is set
            "NO_FAKE_STAT=1",
        ]
        return super()._launch(name, ["env", *clock, *command], folder)

    def _rewire(self, node: str) -> None:
        file = self.plan.agent_file(node)
        tables = self.tables[node] = tomllib.loads(file.read_text())
        tables["kme"]["server_name"] = self.network.saes[node].kme_id
        tables["kme"]["url"] = self.wire.kme[node].to(tables["kme"]["url"])
        (line,) = tables["line"]
        line["cell_limit"] = 1200  # so that frames span cells
        if "connect" in line["peer"]:
            line["peer"]["connect"] = self.wire.channel.to(line["peer"]["connect"])
        if line["engine"]["kind"] == "cpu":
            line["engine"]["clients"] = [{"port": 0, "interface": self.wire.interface(node)}]
        self.wire.plug_in(node, self.plan.lines[node, PEERS[node]])
        file.write_text(tomli_w.dumps(tables))


def _copy_faketime(folder: Path) -> None:
    """Leaves out its condition variables, on which Python's threads would spin."""
    if not _FAKETIME.exists():
        raise QtrunkError(f"{_FAKETIME} is missing: run `make setup`")
    names = folder / "renamed-symbols"
    calls = ("pthread_cond_init", "pthread_cond_destroy", "pthread_cond_timedwait")
    names.write_text("".join(f"{call} unused_{call}\n" for call in calls))
    command = ["patchelf", "--rename-dynamic-symbols", names, "--output", folder / _FAKETIME.name]
    subprocess.run([*map(str, command), _FAKETIME], check=True)


def open_channel(address: str, credentials: Credentials) -> grpc.Channel:
    files = map(Path.read_bytes, (credentials.ca, credentials.key, credentials.certificate))
    options = [(f"grpc.{which}_reconnect_backoff_ms", 100) for which in ("initial", "max")]
    tls = grpc.ssl_channel_credentials(*files)
    return grpc.secure_channel(address, tls, [*options, ("grpc.enable_http_proxy", 0)])


def tls_files(table: dict[str, Any]) -> Credentials:
    return Credentials(*(Path(table[name]) for name in ("certificate", "private_key", "ca")))


@contextmanager
def running_rig(engines: Sequence[str], random: Random, unprotected: bool = False) -> Iterator[Rig]:
    with ExitStack() as stack:
        # libfaketime leaves files there when it is killed. All else goes there too, and so none
        # outlives the sandbox.
        sandbox.mount_disk(Path("/dev/shm"), 256)
        home = Path("/dev/shm/rig")
        for name in DISKS:
            sandbox.mount_disk(home / "disks" / name, 64)
        rig = stack.enter_context(
            Rig(home, stack.enter_context(Wire(random)), engines, unprotected)
        )
        rig.watch_agents(stack)
        yield rig
