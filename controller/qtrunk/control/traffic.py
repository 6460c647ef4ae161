"""Totals and rates from the engines' counters."""

import time
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from qtrunk.control.model import Traffic
from qtrunk.generated import agent_pb2 as pb

FCS_BYTES = 4
_WINDOW_S = 2.5
_PATIENCE_S = 5.0


class _Sample(NamedTuple):
    wall_s: float
    engine_s: float
    delivered_bytes: int


class Meter:
    """The latest counters of one end, and the rate at which it delivers."""

    def __init__(self, sample_interval_s: float) -> None:
        self._fresh_s = 2 * sample_interval_s + _PATIENCE_S
        self.counters = pb.Traffic()
        self._samples: deque[_Sample] = deque()

    def add(self, counters: pb.Traffic) -> None:
        new = _Sample(time.monotonic(), counters.elapsed_s, _delivered_bytes(counters))
        if self._samples and new.delivered_bytes < self._samples[-1].delivered_bytes:
            self._samples.clear()  # the engine started anew
        self.counters = counters
        self._samples.append(new)
        while len(self._samples) > 2 and new.wall_s - self._samples[1].wall_s >= _WINDOW_S:
            self._samples.popleft()

    def goodput_bps(self, *, engine_time: bool = False) -> float:
        if not self._samples or time.monotonic() - self._samples[-1].wall_s > self._fresh_s:
            return 0.0  # the last rate of an engine that has gone silent must not stand
        old, new = self._samples[0], self._samples[-1]
        seconds = new.engine_s - old.engine_s if engine_time else new.wall_s - old.wall_s
        return 8 * (new.delivered_bytes - old.delivered_bytes) / seconds if seconds > 0 else 0.0


def simulated_goodput_bps(by_node: Mapping[str, Meter]) -> float | None:
    if [meter.counters.simulated for meter in by_node.values()] != [True, True]:
        return None
    return sum(meter.goodput_bps(engine_time=True) for meter in by_node.values())


def _delivered_bytes(counters: pb.Traffic) -> int:
    return sum(port.out_bytes + FCS_BYTES * port.out_frames for port in counters.ports)


def total(by_node: Mapping[str, Meter]) -> Traffic:
    ends = [meter.counters for meter in by_node.values()]
    ports = [port for end in ends for port in end.ports]
    return Traffic(
        simulated=any(end.simulated for end in ends),
        offered_frames=sum(port.in_frames for port in ports),
        delivered_frames=sum(port.out_frames for port in ports),
        delivered_to={
            node: sum(port.out_frames for port in meter.counters.ports)
            for node, meter in by_node.items()
        },
        delivered_bytes=sum(_delivered_bytes(end) for end in ends),
        dropped_frames=sum(
            port.in_dropped_overflow
            + port.in_dropped_size
            + port.in_dropped_damaged
            + port.in_dropped_no_key
            + port.out_dropped_overflow
            for port in ports
        )
        + sum(end.line.abandoned_frames + end.line.frames_dropped_size for end in ends),
        dropped_cells=sum(
            end.line.cells_dropped_overflow
            + end.line.cells_dropped_malformed
            + end.line.cells_dropped_no_key
            + end.line.cells_dropped_bad_tag
            + end.line.cells_dropped_replay
            for end in ends
        ),
        checked_frames=sum(end.checker.good_frames for end in ends),
        lost_frames=sum(end.checker.lost_frames for end in ends),
        corrupt_frames=sum(end.checker.corrupt_frames for end in ends),
        reordered_frames=sum(end.checker.reordered_frames for end in ends),
    )
