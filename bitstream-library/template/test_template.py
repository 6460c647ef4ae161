from pathlib import Path

from qtrunk_fpga import conformance


def test_conforms():
    report = conformance.check(Path(__file__).parent)

    assert set(report.latency_cycles.values()) == {13}
