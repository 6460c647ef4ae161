"""The pools of key between pairs of nodes, and the paths that fill them."""

import time
from collections.abc import Callable, Sequence

from qtrunk_qkd.fibre import OpticalPath, Plant
from qtrunk_qkd.topology import Topology

KEY_BITS = 256

Clock = Callable[[], float]


class Pool:
    """A level in bits, worked out when someone looks. The bits are made only when drawn."""

    def __init__(self, path: OpticalPath, bits: int, capacity_bits: int, clock: Clock) -> None:
        self.path = path
        self.capacity_bits = capacity_bits
        self.drawn_bits = 0
        self._bits = float(bits)
        self._clock = clock
        self._since = clock()

    def level_bits(self) -> int:
        now = self._clock()
        made = self.path.key_rate_bps * (now - self._since)
        self._bits, self._since = min(self._bits + made, self.capacity_bits), now
        return int(self._bits)

    def take(self, bits: int) -> None:
        self._bits -= bits
        self.drawn_bits += bits

    def fill_from(self, path: OpticalPath) -> None:
        self.level_bits()  # the time until now counts at the old rate
        self.path = path


class Network:
    def __init__(
        self, topology: Topology, initial_keys: int, pool_keys: int, clock: Clock = time.monotonic
    ) -> None:
        self.plant = Plant(topology)
        self.node_of = {sae: node.id for node in topology.nodes for sae in node.sae_ids}
        self.clock = clock
        self._initial_bits = initial_keys * KEY_BITS
        self._capacity_bits = max(initial_keys, pool_keys) * KEY_BITS
        # Both are keyed by the two nodes in sorted order, and their paths run in that order.
        self.pools: dict[tuple[str, str], Pool] = {}
        self._candidates: dict[tuple[str, str], list[OpticalPath]] = {}
        for span in topology.spans:
            direct = self.plant.path([span.id])
            pair = _sorted(*span.ends)
            if pair not in self.pools or direct.key_rate_bps > self.pools[pair].path.key_rate_bps:
                self.pools[pair] = self._new_pool(direct)

    def pool(self, node: str, other: str) -> Pool:
        """Nodes without a span of their own are joined over their best path on first use."""
        pair = _sorted(node, other)
        if pair not in self.pools or not self.pools[pair].path.span_ids:
            self.pools[pair] = self._new_pool(next(iter(self.candidates(*pair)), OpticalPath()))
        return self.pools[pair]

    def candidates(self, node: str, other: str) -> list[OpticalPath]:
        pair = _sorted(node, other)
        if pair not in self._candidates:
            self._candidates[pair] = self.plant.candidates(*pair)
        return self._candidates[pair]

    def connect(self, source: str, target: str, span_ids: Sequence[str]) -> None:
        """Sets the cross-connects along spans that join the two nodes."""
        path = self.plant.path(oriented(source, target, span_ids))
        self.pool(source, target).fill_from(path)

    def span_changed(self, span_id: str) -> None:
        self._candidates.clear()
        for pool in self.pools.values():
            if span_id in pool.path.span_ids:
                pool.fill_from(self.plant.path(pool.path.span_ids))

    def _new_pool(self, path: OpticalPath) -> Pool:
        bits = self._initial_bits if path.span_ids else 0
        return Pool(path, bits, self._capacity_bits, self.clock)


def oriented(source: str, target: str, span_ids: Sequence[str]) -> list[str]:
    """Turns a path from the network's order into that from `source` to `target`, or back."""
    return list(span_ids if source < target else reversed(span_ids))


def _sorted(node: str, other: str) -> tuple[str, str]:
    return (node, other) if node < other else (other, node)
