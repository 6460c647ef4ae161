"""Optics, paths and pools, in virtual time."""

import itertools
import random

import pytest

from qtrunk_qkd import kme, optics, topology
from qtrunk_qkd.fibre import Plant
from qtrunk_qkd.network import Network
from qtrunk_qkd.quirks import Quirks


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def ring():
    return Network(topology.load(topology.RING), initial_keys=100, pool_keys=10**6, clock=Clock())


@pytest.mark.parametrize(
    ("spans", "row"),
    [
        (["L1"], (5.19, 1.30564, 1762.06)),
        (["L2"], (5.7, 1.43335, 1414.15)),
        (["L3"], (7, 1.90579, 895.541)),
        (["L2", "L3"], (9.14, 3.02854, 430.564)),
    ],
)
def test_the_ring_gives_the_measured_rows(ring, spans, row):
    path = ring.plant.path(spans)
    assert (path.loss_db, path.qber_percent, path.key_rate_bps) == row


def test_loss_and_errors_only_ever_cost_key():
    losses = [tenth / 10 for tenth in range(1001)]
    qbers = [optics.qber_percent(loss) for loss in losses]
    rates = list(map(optics.key_rate_bps, losses, qbers))
    assert qbers == sorted(qbers) and qbers[0] > 0
    assert rates == sorted(rates, reverse=True) and rates[-1] == 0
    assert optics.key_rate_bps(5, 10.9) > 0 == optics.key_rate_bps(5, 11.1)


def test_a_pool_fills_at_the_rate_of_each_moment(ring):
    pool = ring.pool("bob", "alice")
    ring.clock.now += 100
    ring.plant.fibres["L1"].cut = True
    ring.span_changed("L1")
    ring.clock.now += 50
    ring.connect("bob", "alice", ["L3", "L2"])
    ring.clock.now += 10
    assert pool.level_bits() == int(100 * 256 + 100 * 1762.06 + 10 * 430.564)
    ring.clock.now += 1e9
    assert pool.level_bits() == 256 * 10**6


def test_uncollected_keys_are_bounded_in_number_and_age(ring):
    manager = kme.KeyManager(ring, Quirks())
    ring.clock.now += 1e6
    batches = [manager.draw("alice", "bob", 1024, None) for _ in range(65)]
    with pytest.raises(kme.Refusal, match="not found"):
        manager.collect("bob", "alice", [batches[0][-1][0]])
    assert manager.collect("bob", "alice", [batches[1][0][0]]) == batches[1][:1]
    ring.clock.now += 600
    with pytest.raises(kme.Refusal, match="not found"):
        manager.collect("bob", "alice", [batches[-1][0][0]])


def every_path(plant, visited, target):
    if visited[-1] == target:
        yield []
        return
    for span_id, fibre in plant.fibres.items():
        if visited[-1] in fibre.span.ends and fibre.far_end(visited[-1]) not in visited:
            for rest in every_path(plant, [*visited, fibre.far_end(visited[-1])], target):
                yield [span_id, *rest]


def test_the_search_finds_the_best_of_all_paths():
    switched = 0
    for seed in range(60):
        rng = random.Random(seed)
        nodes = list("abcdef")
        spans = [
            {"id": f"s{index}", "ends": rng.sample(nodes, 2), "loss_db": rng.uniform(1, 7)}
            | rng.choice([{}, {"qber_percent": rng.uniform(0, 9)}])
            | rng.choice([{}, {"key_rate_bps": rng.uniform(0, 9000)}])
            for index in range(10)
        ]
        document = {"format": 1, "junction_saving_db": 1, "spans": spans}
        plant = Plant(topology.Topology(nodes=[{"id": node} for node in nodes], **document))
        plant.fibres["s0"].cut = True
        for source, target in itertools.combinations(nodes, 2):
            paths = map(plant.path, every_path(plant, [source], target))
            best = max((path.key_rate_bps for path in paths), default=0)
            found = plant.candidates(source, target)
            assert (found[0].key_rate_bps if found else 0) == best, (seed, source, target)
            assert all(plant.joins(source, target, path.span_ids) for path in found)
            switched += bool(found) and len(found[0].span_ids) > 1
    assert switched > 200
