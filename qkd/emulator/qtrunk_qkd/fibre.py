"""The spans' present state, and the optical paths that cross-connects can make of them."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qtrunk_qkd import optics
from qtrunk_qkd.topology import Span, Topology


class Fibre:
    """One span while the network runs."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.enabled = True
        self.cut = False
        self.qber_percent = span.usual_qber_percent
        self.gain = 1.0  # how much faster this span's equipment is than the modelled one
        if span.key_rate_bps is not None:
            self.set_key_rate(span.key_rate_bps, span.usual_qber_percent)

    def set_key_rate(self, key_rate_bps: float, at_qber_percent: float) -> None:
        modelled = optics.key_rate_bps(self.span.loss_db, at_qber_percent)
        self.gain = key_rate_bps / modelled if modelled else 0.0

    @property
    def lit(self) -> bool:
        return self.enabled and not self.cut

    @property
    def excess_qber_percent(self) -> float:
        """Errors beyond those that loss explains. They add up along a path."""
        return max(0.0, self.qber_percent - optics.qber_percent(self.span.loss_db))

    def far_end(self, node: str) -> str:
        first, second = self.span.ends
        return second if node == first else first


@dataclass(frozen=True)
class OpticalPath:
    span_ids: tuple[str, ...] = ()
    loss_db: float = 0.0
    qber_percent: float = 0.0
    key_rate_bps: float = 0.0


class _Cost(NamedTuple):
    """What decides a path's key rate. Less is better, and no part falls as the path grows."""

    loss_db: float
    excess_qber_percent: float
    negative_gain: float

    def no_worse_than(self, other: "_Cost") -> bool:
        return all(mine <= theirs for mine, theirs in zip(self, other, strict=True))


class Plant:
    """All fibres of a network."""

    def __init__(self, topology: Topology) -> None:
        self.fibres = {span.id: Fibre(span) for span in topology.spans}
        self._junction_saving_db = topology.junction_saving_db
        self._at_node: dict[str, list[Fibre]] = defaultdict(list)
        for fibre in self.fibres.values():
            for end in fibre.span.ends:
                self._at_node[end].append(fibre)

    def path(self, span_ids: Sequence[str]) -> OpticalPath:
        fibres = [self.fibres[span_id] for span_id in span_ids]
        if not fibres:
            return OpticalPath()
        cost = self._cost(fibres)
        qber = fibres[0].qber_percent
        if len(fibres) > 1:
            qber = optics.qber_percent(cost.loss_db) + cost.excess_qber_percent
            qber = min(qber, optics.MAX_QBER_PERCENT)
        lit = all(fibre.lit for fibre in fibres)
        rate = optics.key_rate_bps(cost.loss_db, qber) * -cost.negative_gain if lit else 0.0
        # Rounding keeps the last bits of floating point out of what users read.
        return OpticalPath(tuple(span_ids), round(cost.loss_db, 6), round(qber, 6), round(rate, 6))

    def joins(self, source: str, target: str, span_ids: Sequence[str]) -> bool:
        """Whether the spans lead from one node to the other without a loop."""
        visited = [source]
        for span_id in span_ids:
            fibre = self.fibres.get(span_id)
            if fibre is None or visited[-1] not in fibre.span.ends:
                return False
            visited.append(fibre.far_end(visited[-1]))
        return visited[-1] == target and len(set(visited)) == len(visited)

    def candidates(self, source: str, target: str) -> list[OpticalPath]:
        """The paths that yield key and that no other beats in every respect, best first."""
        found: dict[tuple[str, ...], OpticalPath] = {
            (fibre.span.id,): self.path([fibre.span.id])
            for fibre in self._at_node[source]
            if fibre.far_end(source) == target
        }
        settled: dict[str, list[_Cost]] = defaultdict(list)
        start = _Cost(0.0, 0.0, -float("inf"))
        queue: list[tuple[_Cost, int, tuple[str, ...], str]] = [(start, 0, (), source)]
        while queue:
            cost, hops, span_ids, node = heapq.heappop(queue)
            if any(other.no_worse_than(cost) for other in settled[node] + settled[target]):
                continue
            settled[node].append(cost)
            if node == target:
                found[span_ids] = self.path(span_ids)
            elif not span_ids or self.path(span_ids).key_rate_bps:
                for fibre in self._at_node[node]:
                    if fibre.lit:
                        longer = (*span_ids, fibre.span.id)
                        cost = self._cost([self.fibres[span_id] for span_id in longer])
                        heapq.heappush(queue, (cost, hops + 1, longer, fibre.far_end(node)))
        usable = (path for path in found.values() if path.key_rate_bps)
        return sorted(usable, key=lambda path: (-path.key_rate_bps, len(path.span_ids)))

    def _cost(self, fibres: Sequence[Fibre]) -> _Cost:
        saving = self._junction_saving_db * (len(fibres) - 1)
        return _Cost(
            sum(fibre.span.loss_db for fibre in fibres) - saving,
            sum(fibre.excess_qber_percent for fibre in fibres),
            -min(fibre.gain for fibre in fibres),
        )
