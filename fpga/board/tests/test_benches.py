"""The board top against models of the vendor's cores. QTRUNK_CHECK picks single checks.

Most checks run around a hollow shell, which builds in seconds and does what they tell it.
"""

import os
from pathlib import Path

import pytest

from qtrunk_fpga import bench, verilate
from qtrunk_fpga.module import MODULES, Module
from qtrunk_fpga.synth import MAX_LEVELS, Netlist, place, synthesise
from qtrunk_fpga.vcu108 import design

HERE = Path(__file__).parent
WHOLE = [*design.sources(), HERE / "far_end.sv"]
HOLLOW = [
    HERE / "hollow.vlt",
    *(path for path in design.sources() if path.name != "qt_shell.sv"),
    HERE / "hollow_shell.sv",
]


def with_models(sources):
    models = [*design.models(), *Module.read(MODULES / "xor").sources, HERE / "region_model.sv"]
    return list(dict.fromkeys([*design.LINT_WAIVERS, HERE / "visible.vlt", *sources, *models]))


def run(checks, name, sources):
    bench.run(
        design.TOP,
        with_models(sources),
        HERE / f"check_{checks}.py",
        parameters={"TickCycles": 8, "Stamp": "64'h51a7"},
        only=os.environ.get("QTRUNK_CHECK", ""),
        environment={"COCOTB_REWRITE_ASSERTION_FILES": "check_*.py"},
        name=name,
    )


@pytest.mark.parametrize("checks", ["ports", "host"])
def test_around_a_hollow_shell(checks):
    run(checks, "vcu108_hollow", HOLLOW)


def test_whole():
    run("whole", "vcu108", WHOLE)


def test_lint():
    # A part of a design leaves some of its packages' constants unused.
    partly = "-Wno-UNUSEDPARAM"
    verilate.lint(design.TOP, with_models(WHOLE))
    verilate.lint(design.TOP, [partly, *with_models(HOLLOW)])
    for block in place.BLOCKS:
        verilate.lint(place.top_of(block), [partly, *design.LINT_WAIVERS, *place.sources()])


def test_levels(tmp_path):
    synthesise("qt_board", design.sources(), tmp_path / "board.json")
    netlist = Netlist(tmp_path / "board.json")
    print(netlist.area, *netlist.paths[:5], sep="\n")
    assert netlist.levels <= MAX_LEVELS
