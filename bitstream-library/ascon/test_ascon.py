import os
from pathlib import Path

from qtrunk_fpga import conformance
from qtrunk_fpga.module import Module
from qtrunk_fpga.synth import MAX_LEVELS, Netlist, synthesise


def test_conforms():
    report = conformance.check(Path(__file__).parent)

    assert report.latency_cycles == {48: 54, 1528: 399, 9168: 2199}
    assert report.loaded_latency_cycles < 2220
    assert report.bits_per_clock > 465
    if os.environ.get("QTRUNK_VECTORS"):
        assert report.vectors == 1089


def test_one_direction_keeps_to_its_area(tmp_path):
    sources, path = Module.read(Path(__file__).parent).sources, tmp_path / "netlist.json"
    synthesise("qt_ascon_stream", sources, path, block_ram=True)
    netlist = Netlist(path)

    assert netlist.area.luts <= 23_000
    assert netlist.area.block_rams <= 61
    assert netlist.levels <= MAX_LEVELS
