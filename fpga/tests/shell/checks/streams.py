"""Clocks, and cocotbext-axi's sources and sinks on a qt_stream.

A beat is a single lane here. That is many times faster than a lane per byte, and it lets a check
put noise into the bytes past a frame's end, and see what the design leaves there.
"""

import logging
import random
import warnings
from functools import partial

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge, Timer
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

CORE_PS = 3103
CLIENT_PS = 6400
CLIENT_BYTES, LINE_BYTES = 8, 64

# Every wait in a check ends, at the latest, with this limit of simulated time.
check = partial(cocotb.test, timeout_time=300, timeout_unit="us")

# cocotbext-axi logs every frame, and calls functions that cocotb 2 has deprecated.
logging.getLogger("cocotb").setLevel(logging.ERROR)
logging.getLogger("cocotb.regression").setLevel(logging.INFO)
warnings.filterwarnings("ignore", module="cocotbext")


def start_clock(signal, period_ps, start_high=True):
    Clock(signal, period_ps, "ps", impl="gpi", period_high=period_ps // 2).start(start_high)


async def cycles(clock, number):
    """As ClockCycles on the core's clock, without waking Python for each edge."""
    await Timer(number * CORE_PS - CORE_PS // 2, "ps")
    await RisingEdge(clock)


def pauses(share):
    """Pauses that take about `share` of the time, now in single cycles and now in long runs."""
    while True:
        yield from [random.random() < share] * random.choice((1, 1, 1, 2, 5, 20))


def _bus(stream):
    return AxiStreamBus.from_entity(stream, case_insensitive=False)


class _Stream:
    _share = 0

    def pace(self, share):
        self._share = share
        self.set_pause_generator(pauses(share) if share else None)
        self.pause = False
        return self

    def hold(self):
        self.clear_pause_generator()
        self.pause = True

    def release(self):
        self.pace(self._share)

    def abort(self):
        self.clear()
        self.assert_reset()


class Source(_Stream, AxiStreamSource):
    """Sends packets, which are lists of numbers."""

    _init_x = False

    def __init__(self, stream, clock):
        super().__init__(_bus(stream), clock, byte_lanes=1)

    def put(self, *packets):
        for packet in packets:
            self.send_nowait(list(packet))


class Sink(_Stream, AxiStreamSink):
    def __init__(self, stream, clock):
        super().__init__(_bus(stream), clock, byte_lanes=1)

    def take(self):
        """All the packets that have ended since the last call."""
        return [list(self.recv_nowait().tdata) for _ in range(self.count())]


class MacSource(Source):
    """A MAC's receive side: beats are {error, keep, data}."""

    def __init__(self, stream, clock):
        super().__init__(stream, clock)
        self.lanes = (self.width - 1) // 9

    def put(self, *frames, damaged=False):
        for frame in frames:
            beats = []
            for at in range(0, len(frame), self.lanes):
                data = frame[at : at + self.lanes]
                keep = (1 << len(data)) - 1
                data += random.randbytes(self.lanes - len(data))
                beats.append(keep << 8 * self.lanes | int.from_bytes(data, "little"))
            beats[-1] |= damaged << 9 * self.lanes
            super().put(beats)


class MacSink(Sink):
    """A MAC's transmit side. A client's must see zeros past a frame's end, not others' data.

    `cut` counts the frames that ended with an error, which a MAC spoils.
    """

    cut = 0

    def take(self):
        lanes = (self.width - 1) // 9
        frames = []
        for beats in super().take():
            if beats[-1] >> 9 * lanes:
                self.cut += 1
                continue
            sizes = [(beat >> 8 * lanes).bit_length() for beat in beats]
            assert [beat >> 8 * lanes for beat in beats] == [(1 << size) - 1 for size in sizes]
            assert set(sizes[:-1]) <= {lanes} and 0 < sizes[-1] <= lanes
            data = b"".join(beat.to_bytes(2 * lanes, "little")[:lanes] for beat in beats)
            assert lanes == LINE_BYTES or not any(data[sum(sizes) :])
            frames.append(data[: sum(sizes)])
        return frames


def is_subsequence(some, every):
    rest = iter(every)
    return all(item in rest for item in some)
