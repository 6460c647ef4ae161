"""The network's state for Prometheus, read at each scrape. docs/monitoring.md lists the metrics."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.registry import Collector

from qtrunk_qkd.fibre import Fibre, OpticalPath
from qtrunk_qkd.network import KEY_BITS, Network, Pool

_PREFIX = "qtrunk_emulator_"
_OF_SPANS: dict[str, tuple[str, Callable[[Fibre, OpticalPath], float]]] = {
    "span_enabled": ("1 while key generation is started", lambda fibre, _: fibre.enabled),
    "span_cut": ("1 while the fibre is cut", lambda fibre, _: fibre.cut),
    "span_loss_decibels": ("Optical loss", lambda _, path: path.loss_db),
    "span_qber_ratio": ("Quantum bit error rate", lambda _, path: path.qber_percent / 100),
    "span_keys_per_second": (
        "Secret key rate, in keys of 256 bits",
        lambda _, path: path.key_rate_bps / KEY_BITS,
    ),
}
_OF_POOLS: dict[str, tuple[str, Callable[[Pool], int | float]]] = {
    "pool_stored_keys": ("Keys of 256 bits in the pool", Pool.level_bits),
    "pool_capacity_keys": ("Keys of 256 bits that it can hold", lambda pool: pool.capacity_bits),
    "pool_keys_per_second": ("Key rate of the path that fills it", lambda p: p.path.key_rate_bps),
    "pool_drawn_keys_total": ("Keys of 256 bits that SAEs took", lambda pool: pool.drawn_bits),
}


class _Network(Collector):
    def __init__(self, network: Network) -> None:
        self._network = network

    def collect(self) -> Iterator[Metric]:
        plant = self._network.plant
        spans = [(name, fibre, plant.path([name])) for name, fibre in plant.fibres.items()]
        for name, (meaning, of_span) in _OF_SPANS.items():
            samples = [({"span": span}, of_span(fibre, path)) for span, fibre, path in spans]
            yield _metric(name, meaning, samples)
        for name, (meaning, bits) in _OF_POOLS.items():
            samples = [
                ({"first_node": first, "second_node": second}, bits(pool) / KEY_BITS)
                for (first, second), pool in self._network.pools.items()
            ]
            yield _metric(name, meaning, samples)


def _metric(name: str, meaning: str, samples: list[tuple[dict[str, str], float]]) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(_PREFIX + name.removesuffix("_total"), meaning, kind)
    for labels, value in samples:
        metric.add_sample(_PREFIX + name, labels, value)
    return metric


def registry(network: Network) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(_Network(network))
    ProcessCollector(registry=collectors)
    return collectors
