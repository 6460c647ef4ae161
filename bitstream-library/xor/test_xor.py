from pathlib import Path

from qtrunk_fpga import conformance


def test_conformance():
    report = conformance.check(Path(__file__).parent)
    assert max(report.latency_cycles.values()) == 1
