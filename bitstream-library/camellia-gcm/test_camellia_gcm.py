import os
from pathlib import Path

from qtrunk_fpga import conformance


def test_conforms():
    report = conformance.check(Path(__file__).parent)

    assert set(report.latency_cycles.values()) == {39}
    assert report.key_cycles == 261
    assert report.bits_per_clock == 8 * 9168 / (144 + 8)  # beats, and cycles between cells
    if os.environ.get("QTRUNK_VECTORS"):
        assert report.vectors == 8 + 2  # GCM, single blocks
