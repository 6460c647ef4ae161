"""Plays the shell to a module, cycle by cycle, and holds it to the rules that always apply."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from random import Random
from typing import Any

from cocotb.triggers import Timer

from qtrunk_fpga.conformance import slot
from qtrunk_fpga.conformance.slot import Cell, Violation
from qtrunk_fpga.conformance.stream import Key, Stream
from qtrunk_fpga.module import Module

SPARE_NUMBER = slot.NUMBERS - 1


class Driver:
    def __init__(self, top: Any, module: Module, random: Random) -> None:
        self._stimulus, self._response = top.stimulus_i, top.response_o
        if (len(self._stimulus), len(self._response)) != (slot.REQ_BITS + 1, slot.RSP_BITS + 1):
            raise RuntimeError("slot.py no longer matches qt_slot_pkg.sv")
        self._clock = top.tick_q
        self._cycle_time = Timer(3103, "ps")
        self._identity = module.identity
        self.ciphers = {cipher.name: cipher for cipher in module.description.ciphers}
        self.random = random
        self.longest_key_cycles = 0
        self._forget()

    def _forget(self) -> None:
        self.streams = [Stream(direction, self.random) for direction in range(2)]
        self.key_ready = False
        self._loading: tuple[Stream, int, Key] | None = None
        self._ordered: list[tuple[Stream, int, Key]] = []
        self._key_cycles = 0
        self._churn = self._refresh = False
        self._searched_at: list[tuple[int, int]] = []
        self._now = 0

    async def reset(self) -> None:
        """The shortest reset, with junk on every other input, whatever is inside the module."""
        self._stimulus.value = 1 << slot.REQ_RESET
        await self._cycle_time
        self._tick = int(self._clock.value)
        for _ in range(slot.RESET_CYCLES):
            response = await self._clock_in(
                1 << slot.REQ_RESET | self.random.getrandbits(slot.REQ_RESET)
            )
        self._forget()
        self._observe(response)

    async def _clock_in(self, request: int) -> int:
        self._tick ^= 1
        self._stimulus.value = self._tick << slot.REQ_BITS | request
        await self._cycle_time
        return int(str(self._response.value), 2)

    def _next_key(self) -> tuple[Stream, int, Key] | None:
        if self._ordered:
            return self._ordered.pop(0)
        if self._churn:
            cipher = self.random.choice(list(self.ciphers.values()))
            key = cipher.name, self.random.randbytes(cipher.key_bytes)
            return self.random.choice(self.streams), SPARE_NUMBER, key
        # What is wanted changes only as cells come and go.
        state = [(len(stream.waiting), len(stream.inside)) for stream in self.streams]
        if state != self._searched_at:
            for stream in sorted(self.streams, key=lambda stream: -len(stream.waiting)):
                if wanted := stream.wanted_key():
                    return stream, *wanted
            self._searched_at = state
        if self._refresh:
            stream, number = self.random.choice(self.streams), self.random.randrange(slot.NUMBERS)
            if key_in_use := stream.keys[number]:
                return stream, number, key_in_use
        return None

    def _key_request(self) -> int:
        if not self.key_ready or not (loading := self._next_key()):
            return self.random.getrandbits(slot.KEY_VALID)
        self._loading = stream, number, (cipher, key) = loading
        if stream.keys[number] != (cipher, key):
            stream.keys[number] = None
        # An erase is zeros throughout, and a key that comes again is the same throughout.
        filler = Random(key).randbytes if any(key) else bytes
        return (
            1 << slot.KEY_VALID
            | stream.direction << slot.KEY_DIRECTION
            | number << slot.KEY_NUMBER
            | self.ciphers[cipher].variant << slot.KEY_VARIANT
            | int.from_bytes(key + filler(32 - len(key)), "little")
        )

    def _observe(self, response: int) -> None:
        if response >> slot.RSP_IDENTITY != self._identity:
            if response >> slot.RSP_BITS:
                raise Violation("rsp_o changed with req_i, within a cycle")
            raise Violation("rsp_o.identity is not the Identity parameter")

        self.key_ready = bool(response >> slot.RSP_KEY_READY & 1)
        if not self.key_ready:
            self._key_cycles += 1
            if self._key_cycles > slot.KEY_CYCLES:
                raise Violation(f"key_ready stayed low for over {slot.KEY_CYCLES} cycles")
        else:
            if self._loading:
                if not self._key_cycles:
                    raise Violation("key_ready did not fall in the cycle after a key")
                stream, number, key = self._loading
                stream.keys[number] = key
                self.longest_key_cycles = max(self.longest_key_cycles, self._key_cycles)
            self._loading, self._key_cycles = None, 0

        mask = (1 << slot.RSP_STREAM_BITS) - 1
        self.streams[0].respond(response & mask, self._now)
        self.streams[1].respond(response >> slot.RSP_STREAM_BITS & mask, self._now)

    async def cycle(self) -> None:
        transmit, receive = self.streams
        request = self._key_request() << slot.REQ_KEY
        request |= receive.request(self._now) << slot.REQ_STREAM_BITS | transmit.request(self._now)
        self._now += 1
        self._observe(await self._clock_in(request))

    async def load(self, key: Key) -> None:
        """Puts one key under every number, both ways."""
        self._ordered = [(s, number, key) for s in self.streams for number in range(slot.NUMBERS)]
        while self._ordered or self._loading:
            await self.cycle()

    async def run(
        self,
        transmit: Sequence[Cell],
        receive: Sequence[Cell],
        *,
        idle: float = 0,
        pauses: Callable[[], Iterator[bool]] = lambda: repeat(False),
        churn: bool = False,
        refresh: bool = False,
        cycles: int | None = None,
    ) -> None:
        """Passes the cells, and loads each key as early as the rules allow.

        `idle` is the chance of a gap before a beat, `churn` loads SPARE_NUMBER without rest,
        `refresh` does the same with the keys in use, and `cycles` stops the run short.
        """
        for stream, cells in zip(self.streams, (transmit, receive), strict=True):
            stream.start(cells, idle, pauses())
        self._now, self._searched_at, self._churn, self._refresh = 0, [], churn, refresh
        a, b = self.streams
        while a.inside or a.waiting or b.inside or b.waiting:
            if self._now == cycles:
                return
            await self.cycle()
        self._churn = self._refresh = False
        for stream in self.streams:
            stream.start([], 0, repeat(False))
        while self._loading:
            await self.cycle()
