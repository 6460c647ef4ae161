"""Where the lab's parts are, in docker-compose.yml and in its images."""

import os
from pathlib import Path

from qtrunk.errors import QtrunkError
from qtrunk_lab.options import ENGINES, NODES, Options
from qtrunk_lab.plan import Address

LAB = Path("/lab")
IMAGE = Path("/opt/qtrunk")
MODELS = IMAGE / "models"
# The commands of a node's container, as JSON. The last is the agent's.
COMMANDS = "commands.json"
EMULATOR_PORT = 8440

_PORTS = {
    "api": 7400,
    "metrics": 7403,
    "restconf": 8181,
    "rest": 8443,
    "grpc": 8444,
    "netconf": 6513,
    "web": 9090,
}
# Each of these has a port for each peer, from this one on.
_PORTS_ON_LINES = {"channel-from": 7410, "line-to": 7420}
_FIRST_HOST = 2  # after the network's gateway


def options() -> Options:
    engine = os.environ["QTRUNK_ENGINE"].lower()
    if engine not in ENGINES:
        raise QtrunkError(f"QTRUNK_ENGINE: {engine!r} is not one of {', '.join(ENGINES)}")
    return Options(engine=engine)


def address(owner: str, purpose: str) -> Address:
    if purpose in _PORTS:
        return Address(f"0.0.0.0:{_PORTS[purpose]}", f"{owner}:{_PORTS[purpose]}")
    kind, _, peer = purpose.rpartition("-")
    host = f"{os.environ['QTRUNK_LINES']}.{_FIRST_HOST + NODES.index(owner)}"
    both = f"{host}:{_PORTS_ON_LINES[kind] + NODES.index(peer)}"
    return Address(both, both)
