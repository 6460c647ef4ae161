"""A board for the drivers: a design's RTL, clocked by the bridge in C++."""

import ctypes
import weakref
from ctypes import c_bool, c_char_p, c_int64, c_uint64, c_void_p
from functools import cached_property
from typing import Any

from qtrunk_companions import model
from qtrunk_companions.bus import PATIENCE, DeviceError, Packet
from qtrunk_companions.design import Design

# Each function's result, and its arguments after the bridge.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "delete": (None,),
    "cycles": (c_uint64,),
    "idle": (None, c_uint64),
    "reset": (None,),
    "pace": (None, c_uint64, c_uint64, c_uint64),
    "write": (c_bool, c_uint64, c_uint64, c_char_p, c_uint64),
    "read": (c_bool, c_uint64, c_uint64, c_void_p, c_uint64),
    "poll": (c_bool, c_uint64, c_uint64, c_uint64, c_uint64),
    "send": (None, c_uint64, c_char_p, c_uint64, c_uint64),
    "await": (c_int64, c_uint64, c_uint64, c_void_p),
    "take": (None, c_uint64, c_void_p),
    "exposed": (c_char_p,),
    "element": (c_void_p, c_char_p, c_uint64),
}


class Simulator:
    """Implements Bus. Time passes only within calls, and one thread may call at a time."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self._c = ctypes.CDLL(str(model.library(design)))
        for name, (result, *arguments) in _FUNCTIONS.items():
            function = getattr(self._c, f"qt_{name}")
            function.restype, function.argtypes = result, [c_void_p, *arguments]
        self._c.qt_new.restype = c_void_p
        self._bridge = self._c.qt_new()
        self._packet = (c_uint64 * 3)()
        weakref.finalize(self, self._c.qt_delete, self._bridge).atexit = False
        self.reset()

    def _answered(self, answered: bool, address: int) -> None:
        if not answered:
            raise DeviceError(f"{self.design.name} is stuck at its register {address:#x}")

    def write(self, address: int, data: bytes, stride: int = 4) -> None:
        words, rest = divmod(len(data), 4)
        if rest:
            raise ValueError("registers take whole words")
        self._answered(self._c.qt_write(self._bridge, address, stride, data, words), address)

    def read(self, address: int, words: int, stride: int = 4) -> bytes:
        data = (ctypes.c_uint32 * words)()
        self._answered(self._c.qt_read(self._bridge, address, stride, data, words), address)
        return bytes(data)

    def poll(self, address: int, mask: int, wanted: int, cycles: int = PATIENCE) -> None:
        self._answered(self._c.qt_poll(self._bridge, address, mask, wanted, cycles), address)

    def send(self, data: bytes, user: int = 0, stream: int = 0) -> None:
        if not (0 <= stream < self.design.streams and 0 <= user < 256):
            raise ValueError(f"{self.design.name} takes no user {user} on a stream {stream}")
        self._c.qt_send(self._bridge, stream, data, len(data), user)

    def receive(self, *streams: int, patience: int = PATIENCE) -> Packet | None:
        awaited = sum(1 << stream for stream in streams) or 1
        stream = self._c.qt_await(self._bridge, awaited, patience, self._packet)
        if stream < 0:
            return None
        size, user, cycle = self._packet
        data = bytearray(size + 1)  # ctypes cannot point into an empty buffer
        self._c.qt_take(self._bridge, stream, ctypes.byref(ctypes.c_char.from_buffer(data)))
        return Packet(bytes(data[:size]), user, stream, cycle)

    # The rest is what only a simulator can do.

    @property
    def cycles(self) -> int:
        return int(self._c.qt_cycles(self._bridge))

    def idle(self, cycles: int) -> None:
        """Leaves the registers alone so long. Streams go on."""
        self._c.qt_idle(self._bridge, cycles)

    def reset(self) -> None:
        """Resets the design, and drops the packets under way."""
        self._c.qt_reset(self._bridge)

    def pace(self, seed: int, gap_percent: int, stall_percent: int) -> None:
        """Puts random gaps into the streams that enter, and stalls those that leave."""
        self._c.qt_pace(self._bridge, seed, gap_percent, stall_percent)

    def exposed(self) -> dict[str, tuple[int, int]]:
        """Each instance of the design's exposed variables: its width, and its unpacked elements."""
        return self._exposed

    @cached_property
    def _exposed(self) -> dict[str, tuple[int, int]]:
        lines = map(str.split, self._c.qt_exposed(self._bridge).decode().splitlines())
        return {name: (int(bits), int(elements)) for name, bits, elements in lines}

    def _element(self, name: str, element: int) -> ctypes.Array[ctypes.c_uint8]:
        bits, elements = self._exposed[name]
        if not 0 <= element < elements:
            raise IndexError(f"{name} has no element {element}")
        address = self._c.qt_element(self._bridge, name.encode(), element)
        return (ctypes.c_uint8 * -(-bits // 8)).from_address(address)

    def peek(self, name: str, element: int = 0) -> int:
        return int.from_bytes(bytes(self._element(name, element)), "little")

    def flip(self, name: str, bit: int, element: int = 0) -> None:
        """An upset."""
        self._element(name, element)[bit // 8] ^= 1 << bit % 8
