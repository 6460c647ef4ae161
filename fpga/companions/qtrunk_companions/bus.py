"""What a driver needs of a board, and registers by name on top of that."""

import json
from typing import NamedTuple, Protocol

from qtrunk.errors import QtrunkError
from qtrunk_companions.design import Design

PATIENCE = 1 << 20  # cycles


class DeviceError(QtrunkError):
    """The design did not answer, or refused a command."""


class Packet(NamedTuple):
    data: bytes
    user: int  # of its last word
    stream: int
    cycle: int  # in which its last word left


class Bus(Protocol):
    """An AXI4-Lite window and a DMA engine. Words are little-endian, `stride` bytes apart."""

    def write(self, address: int, data: bytes, stride: int = 4) -> None: ...

    def read(self, address: int, words: int, stride: int = 4) -> bytes: ...

    def poll(self, address: int, mask: int, wanted: int, cycles: int = PATIENCE) -> None:
        """Reads until the masked word is `wanted`, and raises DeviceError after `cycles`."""

    def send(self, data: bytes, user: int = 0, stream: int = 0) -> None:
        """Queues a packet, with `user` on each of its words."""

    def receive(self, *streams: int, patience: int = PATIENCE) -> Packet | None:
        """The next packet of any of `streams`, by default 0. None if all stands still so long."""


class Registers:
    """Fields take numbers or the names of their codes. Arrays and memories take bytes."""

    def __init__(self, bus: Bus, design: Design) -> None:
        self._bus = bus
        self._layout = json.loads((design.generated() / "layout.json").read_bytes())

    def address(self, register: str, word: int = 0) -> int:
        if not 0 <= word < self._layout[register]["words"]:
            raise IndexError(f"{register} has no word {word}")
        return int(self._layout[register]["address"]) + 4 * word

    def codes(self, register: str, field: str) -> dict[str, int]:
        return dict(self._layout[register]["fields"][field]["codes"])

    def _encode(self, register: str, values: dict[str, int | str]) -> tuple[int, int]:
        word = mask = 0
        for name, value in values.items():
            field = self._layout[register]["fields"][name]
            number = field["codes"][value] if isinstance(value, str) else value
            if number >> field["width"]:
                raise ValueError(f"{register}.{name} cannot hold {number}")
            word |= number << field["low"]
            mask |= (1 << field["width"]) - 1 << field["low"]
        return word, mask

    def write(self, register: str, index: int = 0, /, **values: int | str) -> None:
        """Fields that are not named become zero."""
        word, _ = self._encode(register, values)
        self._bus.write(self.address(register, index), word.to_bytes(4, "little"))

    def read(self, register: str, index: int = 0) -> dict[str, int]:
        word = int.from_bytes(self._bus.read(self.address(register, index), 1), "little")
        fields = self._layout[register]["fields"].items()
        return {name: word >> f["low"] & (1 << f["width"]) - 1 for name, f in fields}

    def wait(self, register: str, cycles: int = PATIENCE, /, **values: int | str) -> None:
        word, mask = self._encode(register, values)
        self._bus.poll(self.address(register), mask, word, cycles)

    def _stride(self, register: str, first: int, words: int) -> int:
        if self._layout[register]["words"] == 1:
            return 0
        self.address(register, first + words - 1)
        return 4

    def write_bytes(self, register: str, data: bytes, first: int = 0) -> None:
        """Fills an array from word `first`, or writes each word in turn to a single register."""
        stride = self._stride(register, first, len(data) // 4)
        self._bus.write(self.address(register, first), data, stride)

    def read_bytes(self, register: str, words: int, first: int = 0) -> bytes:
        stride = self._stride(register, first, words)
        return self._bus.read(self.address(register, first), words, stride)
