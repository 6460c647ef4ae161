import os
from pathlib import Path

from qtrunk_fpga import conformance


def test_conforms():
    report = conformance.check(Path(__file__).parent)

    assert report.latency_cycles == {48: 54, 1528: 399, 9168: 2199}
    assert report.loaded_latency_cycles < 2220
    assert report.bits_per_clock > 465
    if os.environ.get("QTRUNK_VECTORS"):
        assert report.vectors == 1089
