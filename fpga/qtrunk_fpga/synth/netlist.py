"""The area and the longest paths of a flat netlist."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from qtrunk.errors import QtrunkError
from qtrunk_fpga.synth import cells
from qtrunk_fpga.synth.cells import Area, Bit, Pins

_INDEX = re.compile(r"\[\d+\]")
_LEAF = re.compile(r"\.?\$.*|(\.\d+)+.*")  # what Yosys adds to the name of a block or memory


@dataclass(frozen=True)
class LogicPath:
    """From a register or an input to a register or an output."""

    levels: int
    start: str
    end: str


def _pins(cell: dict[str, Any], direction: str) -> Pins:
    directions = cell["port_directions"]
    return {pin: bits for pin, bits in cell["connections"].items() if directions[pin] == direction}


def _total(kinds: Counter[str]) -> Area:
    return sum((cells.area(kind) * count for kind, count in kinds.items()), Area())


def _plain(name: str) -> str:
    return name.replace("$flatten", "").replace("\\", "")


class Netlist:
    def __init__(self, path: Path) -> None:
        modules = json.loads(path.read_bytes())["modules"].values()
        self._top = next(module for module in modules if "top" in module["attributes"])
        self.cells: dict[str, Any] = self._top["cells"]
        self.ports: dict[str, Any] = self._top["ports"]

    @property
    def nets(self) -> Iterator[int]:
        buses = [bits for cell in self.cells.values() for bits in cell["connections"].values()]
        buses += [port["bits"] for port in self.ports.values()]
        return (bit for bits in buses for bit in bits if isinstance(bit, int))

    @cached_property
    def area(self) -> Area:
        return _total(Counter(cell["type"] for cell in self.cells.values()))

    @cached_property
    def blocks(self) -> dict[str, Area]:
        """The area by module that kept its hierarchy, summed over the copies that loops made."""
        kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for name, cell in self.cells.items():
            block = _INDEX.sub("[*]", _LEAF.sub("", _plain(name)))
            kinds[block or "(top)"][cell["type"]] += 1
        return {block: _total(kinds[block]) for block in sorted(kinds)}

    @cached_property
    def paths(self) -> list[LogicPath]:
        """The longest path into each register, memory or output, longest first."""
        depths = self._depths()
        ends: list[tuple[str, Pins]] = []
        for name, cell in self.cells.items():
            if sampled := cells.sampled(cell["type"], _pins(cell, "input")):
                stored = cell["connections"].get("Q")
                ends.append((self.name(stored[0]) if stored else _plain(name), sampled))
        for name, port in self.ports.items():
            if port["direction"] == "output":
                ends += [(f"{name}[{n}]", {"port": [bit]}) for n, bit in enumerate(port["bits"])]

        longest: dict[str, LogicPath] = {}
        for name, pins in ends:
            register = _INDEX.sub("", name)
            for pin, bits in pins.items():
                for bit in bits:
                    levels, start = depths.get(bit, (0, bit))
                    if register not in longest or levels > longest[register].levels:
                        longest[register] = LogicPath(levels, self.name(start), f"{name} ({pin})")
        return sorted(longest.values(), key=lambda path: -path.levels)

    @property
    def levels(self) -> int:
        return self.paths[0].levels

    def _depths(self) -> dict[Bit, tuple[int, Bit]]:
        """For each net, the most levels that lead to it, and from where."""
        sources: dict[Bit, list[Bit]] = {}
        cost: dict[Bit, int] = {}
        for cell in self.cells.values():
            kind = cell["type"]
            for bit, inputs in cells.arcs(kind, _pins(cell, "input"), _pins(cell, "output")):
                sources[bit] = [source for source in inputs if isinstance(source, int)]
                cost[bit] = cells.levels(kind)
        try:
            order = list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            loop = ", ".join(map(self.name, error.args[1][:4]))
            raise QtrunkError(f"the netlist has a loop without a register, at {loop}") from None
        depths: dict[Bit, tuple[int, Bit]] = {}
        for bit in order:
            levels, start = max((depths[s] for s in sources.get(bit, ())), default=(0, bit))
            depths[bit] = levels + cost.get(bit, 0), start
        return depths

    @cached_property
    def _names(self) -> dict[Bit, str]:
        """Of a net's many names, one that ends like a register's is the most telling."""
        nets = self._top["netnames"]

        def rank(name: str) -> tuple[bool, ...]:
            register = "_q" in name.rpartition(".")[2]
            return "$" not in name, register, name in self.ports, name.endswith("_o")

        return {
            bit: f"{_plain(name)}[{n}]" if len(nets[name]["bits"]) > 1 else _plain(name)
            for name in sorted(nets, key=lambda name: (rank(name), -len(name)))
            for n, bit in enumerate(nets[name]["bits"])
        }

    def name(self, bit: Bit) -> str:
        return self._names.get(bit, str(bit))
