import os
from pathlib import Path

from qtrunk_fpga import conformance


def test_conforms():
    report = conformance.check(Path(__file__).parent)

    assert set(report.latency_cycles.values()) == {26}
    assert report.key_cycles == 339
    assert report.bits_per_clock == 8 * 9168 / (144 + 8)  # beats, and cycles between cells
    if os.environ.get("QTRUNK_VECTORS"):
        assert report.vectors == 1800 + 16  # NIST, IEEE 802.1AE
