"""What the checks of single cells and blocks share."""

import random

import cocotb
from streams import CLIENT_PS, CORE_PS, Sink, Source, cycles, start_clock

# The share of time for which sources leave gaps, and for which sinks push back.
paced = cocotb.parametrize((("gaps", "pressure"), [(0, 0), (0.5, 0.1), (0.1, 0.6)]))


class Rig:
    """A rig of qt_blocks_bench, its clocks and its streams. `far_clk` is a MAC's, if it has one."""

    def __init__(self, handle, gaps=0, pressure=0, far_ps=None):
        self.pins, self._gaps, self._pressure = handle, gaps, pressure
        self._sources, self._sinks = [], []
        handle.rst.value = 1
        start_clock(handle.clk, CORE_PS)
        self._slowest_ps = CORE_PS
        if hasattr(handle, "far_clk"):
            far_ps = far_ps or CLIENT_PS + random.randint(-5, 5)
            start_clock(handle.far_clk, far_ps)
            self._slowest_ps = max(CORE_PS, far_ps)

    def _stream(self, stream):
        return self.pins[stream] if isinstance(stream, str) else stream

    def source(self, stream, kind=Source, clock="clk"):
        source = kind(self._stream(stream), self.pins[clock]).pace(self._gaps)
        self._sources.append(source)
        return source

    def sink(self, stream, kind=Sink, clock="clk", pushes_back=True):
        sink = kind(self._stream(stream), self.pins[clock]).pace(self._pressure * pushes_back)
        self._sinks.append(sink)
        return sink

    def count(self, name):
        return int(self.pins[f"{name}_q"].value)

    async def cycles(self, number):
        await cycles(self.pins.clk, number)

    async def reset(self):
        self.pins.rst.value = 1
        for source in self._sources:
            source.abort()
        await self.cycles(16 * self._slowest_ps // CORE_PS + 1)
        for sink in self._sinks:
            sink.abort()
        self.pins.rst.value = 0
        await self.cycles(4 * self._slowest_ps // CORE_PS)

    async def reset_with_data_queued(self, offer):
        """Leaves the rig just reset from a moment at which it was held up in mid-stream."""
        await self.reset()
        for sink in self._sinks:
            sink.hold()
        offer()
        await self.cycles(random.randint(30, 200))
        await self.reset()
        for sink in self._sinks:
            sink.release()

    async def fill(self):
        for source in self._sources:
            await source.wait()

    async def drain(self, quiet_cycles=60):
        """Waits until the sources are empty, and the sinks have long been offered nothing."""
        await self.fill()
        before = None
        while before != (before := [sink.count() for sink in self._sinks]) or any(
            sink.bus.tvalid.value or sink.active for sink in self._sinks
        ):
            await self.cycles(quiet_cycles)


def flat(packets):
    return [beat for packet in packets for beat in packet]
