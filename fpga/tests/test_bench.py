"""The runner passes only when tests ran and all of them passed."""

import pytest

from qtrunk_fpga import bench

DESIGN = """
module qt_increment (input logic [7:0] value_i, output logic [7:0] value_o);
  assign value_o = value_i + 8'd1;
  always_comb if ($time > 0) assert (value_i != 13);
endmodule
"""

TESTS = """
import cocotb
from cocotb.triggers import Timer

async def increment(top, value):
    top.value_i.value = 0
    await Timer(1, "ns")
    top.value_i.value = value
    await Timer(1, "ns")
    return int(top.value_o.value)

@cocotb.test
async def right(top):
    assert await increment(top, 1) == 2

@cocotb.test
async def wrong(top):
    assert await increment(top, 1) == 3, "no three"

@cocotb.test
async def asserted(top):
    await increment(top, 13)
"""


@pytest.fixture
def run(tmp_path):
    def run(only, design=DESIGN, tests=TESTS):
        (tmp_path / "design.sv").write_text(design)
        (tmp_path / "cases.py").write_text(tests)
        sources = [tmp_path / "design.sv"]
        bench.run("qt_increment", sources, tmp_path / "cases.py", only=only, name="runner")

    return run


def test_a_changed_source_is_built_again(run):
    with pytest.raises(bench.BenchError, match=r"^right: "):
        run("right|wrong", DESIGN.replace("8'd1", "8'd2"))
    run("right")


@pytest.mark.parametrize(
    ("only", "tests", "reason"),
    [
        ("right|wrong", TESTS, "^wrong: no three"),
        ("absent", TESTS, "no test ran"),
        ("", "import absent_package", "no test ran"),
        ("asserted", TESTS, "asserted: |ended with status"),
    ],
    ids=["failure", "no match", "no import", "assertion in the design"],
)
def test_anything_but_passing_fails(run, only, tests, reason):
    with pytest.raises(bench.BenchError, match=reason):
        run(only, tests=tests)
