"""Simulates a mapped netlist with one clock, in many copies at once.

A net's value is an integer with one bit for each copy, and only cells whose inputs changed are
evaluated. So two thousand vectors cost little more than one, and nothing needs compiling.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from random import Random
from typing import Any

from qtrunk.errors import QtrunkError
from qtrunk_fpga.synth.cells import Bit
from qtrunk_fpga.synth.netlist import Netlist

# Yosys numbers nets from 2.
ZERO, ONE = 0, 1

Function = Callable[..., int]  # of the value that is 1 in every copy, then of the inputs


@dataclass(frozen=True, slots=True)
class _Gate:
    function: Function
    inputs: Sequence[int]
    output: int


@cache
def _lut(table: str) -> Function:
    """Compiles a truth table, last entry first, into a decision diagram."""
    steps: list[str] = []
    names: dict[str, str] = {}

    def build(part: str) -> str:
        if "1" not in part or "0" not in part:
            return "one" if "1" in part else "0"
        if part not in names:
            half = len(part) // 2
            high, low = build(part[:half]), build(part[half:])
            names[part] = f"t{len(steps)}"
            steps.append(f"t{len(steps)} := {low} ^ ({low} ^ {high}) & i{half.bit_length() - 1}")
        return names[part]

    steps.append(build(table))
    inputs = ", ".join(f"i{n}" for n in range(len(table).bit_length() - 1))
    function: Function = eval(f"lambda one, {inputs}: ({', '.join(steps)},)[-1]")
    return function


def _choose(one: int, select: int, low: int, high: int) -> int:
    return low ^ (low ^ high) & select


def _resettable(one: int, enable: int, held: int, data: int, reset: int) -> int:
    return _choose(one, enable, held, data) & ~reset


def _settable(one: int, enable: int, held: int, data: int, set_: int) -> int:
    return _choose(one, enable, held, data) | set_


def _transpose(words: Sequence[int], width: int) -> list[int]:
    rows = [f"{word:0{width}b}" for word in reversed(words)]
    return [int("".join(column), 2) for column in zip(*rows, strict=True)][::-1]


class Circuit:
    """Registers and memories start with random values, the same in every copy."""

    def __init__(self, netlist: Netlist, copies: int, random: Random) -> None:
        self._copies = copies
        self._one = (1 << copies) - 1
        self._name = netlist.name
        self._ports = {name: _nets(port["bits"]) for name, port in netlist.ports.items()}
        self._size = 1 + max(netlist.nets)
        self._stored: dict[int, str] = {}  # each bit of memory, with its cell's name
        self._logic: dict[int, _Gate] = {}
        self._registers: list[_Gate] = []
        self._shared: dict[tuple[Function, tuple[int, ...]], int] = {}
        for name, cell in netlist.cells.items():
            self._add(name, cell)

        graph = {output: gate.inputs for output, gate in self._logic.items()}
        order = [net for net in TopologicalSorter(graph).static_order() if net in self._logic]
        self._gates = [*(self._logic[net] for net in order), *self._registers]
        self._readers: defaultdict[int, list[int]] = defaultdict(list)
        for index, gate in enumerate(self._gates):
            for net in gate.inputs:
                self._readers[net].append(index)
        self._stale = bytearray([1]) * len(self._gates)
        self._values = [0, self._one, *random.choices([0, self._one], k=self._size - 2)]

    def _new_net(self) -> int:
        self._size += 1
        return self._size - 1

    def _drive(self, output: int, function: Function, *inputs: int) -> int:
        self._logic[output] = _Gate(function, inputs, output)
        return output

    def _gate(self, function: Function, *inputs: int) -> int:
        if (function, inputs) not in self._shared:
            self._shared[function, inputs] = self._drive(self._new_net(), function, *inputs)
        return self._shared[function, inputs]

    def _store(self, name: str, enable: int, data: int) -> int:
        net = self._new_net()
        self._stored[net] = name
        self._registers.append(_Gate(_choose, (enable, net, data), net))
        return net

    def _read(self, output: int, words: Sequence[int], address: Sequence[int]) -> None:
        for bit in address:
            pairs = zip(words[::2], words[1::2], strict=True)
            words = [
                low if bit == ZERO else self._gate(_choose, bit, low, high) for low, high in pairs
            ]
        self._drive(output, _lut("10"), *words)

    def _add(self, name: str, cell: dict[str, Any]) -> None:
        kind = cell["type"]
        bus = {pin: _nets(bits) for pin, bits in cell["connections"].items()}
        pin = {pin: nets[0] for pin, nets in bus.items() if nets}
        if any("INVERTED" in key and "1" in value for key, value in cell["parameters"].items()):
            raise QtrunkError(f"cannot simulate the inverted pin of {name}")
        if kind.startswith("LUT"):
            inputs = (pin[f"I{n}"] for n in range(int(kind[3])))
            self._drive(pin["O"], _lut(cell["parameters"]["INIT"]), *inputs)
        elif kind == "INV":
            self._drive(pin["O"], _lut("01"), pin["I"])
        elif kind.startswith("MUXF"):
            self._drive(pin["O"], _choose, pin["S"], pin["I0"], pin["I1"])
        elif kind in ("FDRE", "FDSE"):
            inputs = (pin[role] for role in ("CE", "Q", "D", kind[2]))
            function = _resettable if kind == "FDRE" else _settable
            self._registers.append(_Gate(function, tuple(inputs), pin["Q"]))
        elif kind.startswith("CARRY"):
            carry = self._gate(_lut("1110"), pin["CI"], pin.get("CYINIT", ZERO))
            for select, data, total, out in zip(
                bus["S"], bus["DI"], bus["O"], bus["CO"], strict=True
            ):
                self._drive(total, _lut("0110"), select, carry)
                carry = self._drive(out, _choose, select, data, carry)
        elif kind.startswith("SRL"):
            address = bus.get("A") or [pin[f"A{n}"] for n in range(4)]
            stages = [pin["D"]]
            for _ in range(1 << len(address)):
                stages.append(self._store(name, pin["CE"], stages[-1]))
            self._read(pin["Q"], stages[1:], address)
            if "Q31" in pin:
                self._read(pin["Q31"], stages[-1:], [])
        elif kind.startswith(("RAM32M", "RAM64M")):
            self._add_ram(name, bus, "ABCD" if kind.endswith("M") else "ABCDEFGH")
        else:
            raise QtrunkError(f"cannot simulate a {kind}")

    def _add_ram(self, name: str, bus: dict[str, list[int]], ports: str) -> None:
        """All ports write at the last one's address. Words out of its reach are left out."""
        enables = bus["WE"]
        for bit in bus[f"ADDR{ports[-1]}"]:
            low = [enable and self._gate(_lut("0010"), enable, bit) for enable in enables]
            high = [enable and bit and self._gate(_lut("1000"), enable, bit) for enable in enables]
            enables = low + high
        for port in ports:
            pins = (bus.get(f"{role}{port}", []) for role in ("DI", "DO"))
            for data, output in zip(*pins, strict=False):
                words = [enable and self._store(name, enable, data) for enable in enables]
                self._read(output, words, bus[f"ADDR{port}"])

    def _set(self, net: int, value: int) -> None:
        if self._values[net] != value:
            self._values[net] = value
            for index in self._readers[net]:
                self._stale[index] = 1

    def _evaluate(self, first: int, end: int) -> Iterable[tuple[int, int]]:
        value_of, index = self._values.__getitem__, first
        while (index := self._stale.find(1, index, end)) >= 0:
            self._stale[index] = 0
            gate = self._gates[index]
            yield gate.output, gate.function(self._one, *map(value_of, gate.inputs))

    def _settle(self) -> None:
        for net, value in self._evaluate(0, len(self._logic)):
            self._set(net, value)

    def clock(self) -> None:
        self._settle()
        for net, value in list(self._evaluate(len(self._logic), len(self._gates))):
            self._set(net, value)

    def write(self, port: str, words: Sequence[int]) -> None:
        """Gives an input one word for each copy."""
        nets = self._ports[port]
        for net, value in zip(nets, _transpose(words, len(nets)), strict=True):
            self._set(net, value)

    def read(self, port: str, bits: slice = slice(None)) -> list[int]:
        self._settle()
        return _transpose([self._values[net] for net in self._ports[port][bits]], self._copies)

    def differences(self) -> list[str]:
        """The bits of state in which the copies are not all alike."""
        nets = (gate.output for gate in self._registers)
        unlike = (net for net in nets if self._values[net] not in (0, self._one))
        return [self._stored.get(net) or self._name(net) for net in unlike]


def _nets(bits: Sequence[Bit]) -> list[int]:
    return [bit if isinstance(bit, int) else int(bit == "1") for bit in bits]
