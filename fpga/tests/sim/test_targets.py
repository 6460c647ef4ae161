"""Loss and latency in simulated time, which is exact, through two whole boards."""

import itertools

import pytest

from qtrunk_fpga import sim
from qtrunk_fpga.measure import full_load

REAL_CIPHERS = ["aes-128-gcm", "aes-192-gcm", "aes-256-gcm", "camellia-256-gcm", "ascon-aead128"]
GCM = ["aes-256-gcm", "camellia-256-gcm"]


@pytest.mark.parametrize("cipher", [*GCM, "ascon-aead128"])
@pytest.mark.parametrize("size", ["64", "65", "1469", "1518", "1521", "imix", "random"])
def test_full_load_loses_nothing_and_settles(cipher, size):
    result = full_load(cipher, size, 200)
    limit = sim.FULL_LOAD_LATENCY_NS if size.isdigit() else sim.MIXED_LATENCY_NS
    assert list(sim.faults(result, limit if cipher in GCM else None)) == []
    assert sim.growth(result) <= sim.SETTLED_WITHIN_BYTES
    if size.isdigit():
        assert result["goodput_gbps"] == pytest.approx(100 * int(size) / (int(size) + 20), abs=0.1)


@pytest.mark.parametrize("cipher", GCM)
@pytest.mark.parametrize("size", [64, 700, 1522])
def test_one_port_stays_under_a_microsecond(cipher, size):
    result = sim.report("--cipher", cipher, "--ports", 1, "--frame-size", size, "--frames", 60)
    assert list(sim.faults(result, sim.ONE_PORT_LATENCY_NS)) == []


def test_overload_shows_as_growth_then_counted_loss():
    settling = sim.report("--frame-size", 9000, "--frames", 250)
    assert settling["goodput_gbps"] == pytest.approx(99.18, abs=0.02)
    assert sim.growth(settling) > sim.SETTLED_WITHIN_BYTES

    overloaded = sim.report("--cell-limit", 1200, "--frames", 500)
    assert overloaded["drops"] == {"in_dropped_overflow": overloaded["lost_frames"]}
    assert overloaded["lost_frames"] > 0


@pytest.mark.parametrize("size", ["64", "1518", "random"])
@pytest.mark.parametrize("variants", [[], ["--switch-to", "aes-192-gcm", "--alternate"]])
def test_a_change_of_key_or_variant_every_50_us_loses_nothing(size, variants):
    result = full_load("aes-256-gcm", size, 330, "--rekey-every-us", 50, *variants)
    assert list(sim.faults(result)) == []
    assert result["key_switches"] == 6


@pytest.mark.parametrize(("before", "after"), list(itertools.permutations(REAL_CIPHERS, 2)))
def test_a_change_of_cipher_at_full_load_loses_nothing(before, after):
    result = full_load(before, "1518", 120, "--switch-to", after)
    assert list(sim.faults(result)) == []
    assert result["key_switches"] == 1


def test_a_change_of_cipher_joins_the_rotations():
    result = full_load("aes-256-gcm", "imix", 200, "--rekey-every-us", 30, "--switch-to", "xor")
    assert list(sim.faults(result)) == []
    assert result["key_switches"] == result["simulated_us"] // 30 + 1
