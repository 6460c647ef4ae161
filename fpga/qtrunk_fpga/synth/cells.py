"""What each UltraScale cell costs, and which of its inputs reach an output within the cycle."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from qtrunk.errors import QtrunkError

Bit = int | str  # a net's number, or a constant
Pins = Mapping[str, Sequence[Bit]]


@dataclass(frozen=True)
class Area:
    luts: int = 0  # those used as RAM included
    ram_luts: int = 0
    flip_flops: int = 0
    block_rams: float = 0  # of 36 Kb
    dsps: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, count: int) -> Self:
        return type(self)(*(a * count for a in astuple(self)))


_LUTS = {"INV", *(f"LUT{inputs}" for inputs in range(1, 7))}
_SHIFTERS = {"SRL16E", "SRLC32E"}
_RAM_LUTS = {
    **dict.fromkeys([*_SHIFTERS, "RAM64X1S"], 1),
    **dict.fromkeys(["RAM64X1D", "RAM128X1S"], 2),
    **dict.fromkeys(["RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"], 4),
    **dict.fromkeys(["RAM32M16", "RAM64M8", "RAM256X1D", "RAM512X1S"], 8),
    **dict.fromkeys(["RAM32X16DR8", "RAM64X8SW"], 8),
}
_MULTIPLEXERS = {"MUXF7", "MUXF8", "MUXF9"}
_CARRIES = {"CARRY4", "CARRY8"}
_AREAS = {
    **dict.fromkeys(_LUTS, Area(luts=1)),
    **{kind: Area(luts=luts, ram_luts=luts) for kind, luts in _RAM_LUTS.items()},
    **dict.fromkeys(["FDRE", "FDSE", "FDCE", "FDPE"], Area(flip_flops=1)),
    **dict.fromkeys(_MULTIPLEXERS | _CARRIES, Area()),
    "RAMB18E2": Area(block_rams=0.5),
    "RAMB36E2": Area(block_rams=1),
    "DSP48E2": Area(dsps=1),
}


def area(kind: str) -> Area:
    if kind not in _AREAS:
        raise QtrunkError(f"the netlist holds a {kind}: a latch, or a cell of unknown cost")
    return _AREAS[kind]


def levels(kind: str) -> int:
    """Wide multiplexers and carry chains are free. Reading a LUT RAM is a level."""
    return int(area(kind).luts > 0)


def _ram_address(kind: str, output: str, inputs: Pins) -> list[Bit]:
    if kind in _SHIFTERS and output != "Q":
        return []
    if kind.startswith(("RAM32M", "RAM64M")):
        prefix = f"ADDR{output[-1]}"
    else:
        prefix = "DPRA" if output == "DPO" else "A"
    return [bit for pin, bits in inputs.items() if pin.startswith(prefix) for bit in bits]


def arcs(kind: str, inputs: Pins, outputs: Pins) -> Iterator[tuple[Bit, list[Bit]]]:
    """Each output bit that is not a register's, with the input bits that it follows.

    A DSP is taken to have no register, which can only overstate a path.
    """
    for pin, bits in outputs.items():
        for position, bit in enumerate(bits):
            if kind in _LUTS or kind in _MULTIPLEXERS or kind == "DSP48E2":
                yield bit, [source for sources in inputs.values() for source in sources]
            elif kind in _CARRIES:
                yield bit, [s for sources in inputs.values() for s in sources[: position + 1]]
            elif kind in _RAM_LUTS:
                address = _ram_address(kind, pin, inputs)
                if any(isinstance(source, int) for source in address):
                    yield bit, address


def sampled(kind: str, inputs: Pins) -> Pins:
    """The inputs at which paths end."""
    return {} if kind in _LUTS | _MULTIPLEXERS | _CARRIES else inputs
