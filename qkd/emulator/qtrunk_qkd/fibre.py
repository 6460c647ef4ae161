"""The spans' present state, and the optical paths that cross-connects can make of them."""

import heapq
import math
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
        self._qber_from_loss = optics.qber_percent(span.loss_db)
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
        return max(0.0, self.qber_percent - self._qber_from_loss)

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
    """What decides a switched path's key rate. No part gets better as the path grows."""

    loss_db: float
    excess_qber_percent: float = 0.0
    gain: float = math.inf

    def then(self, fibre: Fibre, junction_saving_db: float) -> "_Cost":
        return _Cost(
            self.loss_db + fibre.span.loss_db - junction_saving_db,
            self.excess_qber_percent + fibre.excess_qber_percent,
            min(self.gain, fibre.gain),
        )

    def qber_percent(self) -> float:
        qber = optics.qber_percent(self.loss_db) + self.excess_qber_percent
        return min(qber, optics.MAX_QBER_PERCENT)

    def key_rate_bps(self, qber_percent: float) -> float:
        return optics.key_rate_bps(self.loss_db, qber_percent) * self.gain

    def is_beaten(self, others: list["_Cost"]) -> bool:
        loss, excess, gain = self
        return any(o[0] <= loss and o[1] <= excess and o[2] >= gain for o in others)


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
        cost = _Cost(self._junction_saving_db)
        for fibre in fibres:
            cost = cost.then(fibre, self._junction_saving_db)
        qber = fibres[0].qber_percent if len(fibres) == 1 else cost.qber_percent()
        rate = cost.key_rate_bps(qber) if all(fibre.lit for fibre in fibres) else 0.0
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
        """The direct spans that yield key, and any switched path that beats them, best first."""
        direct = [fibre for fibre in self._at_node[source] if fibre.far_end(source) == target]
        paths = [self.path([fibre.span.id]) for fibre in direct]
        to_beat = max((path.key_rate_bps for path in paths), default=0.0)
        switched = self._search(source, target, to_beat)
        if len(switched) > 1:
            paths.append(self.path(switched))
        usable = (path for path in paths if path.key_rate_bps)
        return sorted(usable, key=lambda path: -path.key_rate_bps)

    def _search(self, source: str, target: str, to_beat: float) -> tuple[str, ...]:
        """Grows the fastest path first. Rates only fall, so the first to arrive is the best."""
        reached: dict[str, list[_Cost]] = defaultdict(list)
        queue: list[tuple[float, tuple[str, ...], _Cost, str]] = [
            (-math.inf, (), _Cost(self._junction_saving_db), source)
        ]
        while queue:
            _, span_ids, cost, node = heapq.heappop(queue)
            if node == target:
                return span_ids
            if cost.is_beaten(reached[node]):
                continue
            reached[node].append(cost)
            for fibre in self._at_node[node]:
                longer, end = cost.then(fibre, self._junction_saving_db), fibre.far_end(node)
                if fibre.lit and not longer.is_beaten(reached[end]):
                    rate = longer.key_rate_bps(longer.qber_percent())
                    if rate > to_beat:
                        heapq.heappush(queue, (-rate, (*span_ids, fibre.span.id), longer, end))
                        to_beat = rate if end == target else to_beat
        return ()
