"""The lab's ring, and what may be varied in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NODES = ("alice", "bob", "carol")
# Each pair is joined by a line, whose first end leads.
PAIRS = (("alice", "bob"), ("alice", "carol"), ("bob", "carol"))
FIRST_LINK = "alice-bob"
ENGINES = ("rtl", "cpu")
TOKEN_NAME = "lab"
# The controller's name in OpenDaylight.
MOUNT = "lab"


@dataclass(frozen=True)
class Options:
    engine: str = "rtl"
    node_engines: Mapping[str, str] = field(default_factory=dict)
    """Nodes whose engine is another."""
    key_rate: float | None = None
    initial_keys: int = 100
    sample_interval_s: float = 1.0
    traffic: bool = True
    hosts: bool = False
    prometheus: bool = False
    opendaylight: bool = False
    unprotected: tuple[str, ...] = ()
    """Nodes that allow `xor` and `plain`."""
    agent_tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By node: tables that replace those of its agent's configuration file."""
    detours: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By (node, peer): the HOST:PORT that gets that end's cells in place of the peer."""
    pairs: tuple[tuple[str, str], ...] = PAIRS
    topology: Path | None = None
    """The emulator's network, with an SAE named as each node. Only the ring needs none."""

    @property
    def nodes(self) -> list[str]:
        return list(dict.fromkeys(node for pair in self.pairs for node in pair))

    def peers_of(self, node: str) -> list[str]:
        return [peer for pair in self.pairs if node in pair for peer in pair if peer != node]

    def engine_of(self, node: str) -> str:
        return self.node_engines.get(node, self.engine)

    @property
    def has_boards(self) -> bool:
        return "rtl" in map(self.engine_of, self.nodes)

    @property
    def generates_traffic(self) -> bool:
        return self.traffic and not self.hosts
