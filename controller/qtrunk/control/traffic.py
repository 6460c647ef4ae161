"""Totals and rates from the engines' counters."""

import time
from collections import deque
from collections.abc import Mapping

from qtrunk.control.model import Traffic
from qtrunk.generated import agent_pb2 as pb

FCS_BYTES = 4
_WINDOW_S = 2.5


class Meter:
    """The latest counters of one end, and the rate at which it delivers."""

    def __init__(self) -> None:
        self.counters = pb.Traffic()
        self._samples: deque[tuple[float, int]] = deque()

    def add(self, counters: pb.Traffic) -> None:
        now, delivered = time.monotonic(), _delivered_bytes(counters)
        if self._samples and delivered < self._samples[-1][1]:
            self._samples.clear()  # the engine started anew
        self.counters = counters
        self._samples.append((now, delivered))
        while len(self._samples) > 2 and now - self._samples[1][0] >= _WINDOW_S:
            self._samples.popleft()

    @property
    def goodput_bps(self) -> float:
        if len(self._samples) < 2:
            return 0.0
        (start, before), (end, after) = self._samples[0], self._samples[-1]
        return 8 * (after - before) / (end - start)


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
