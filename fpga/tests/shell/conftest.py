"""Runs the cocotb modules in checks/ against the tops in tops/.

QTRUNK_CHECK, a regular expression, picks single checks. QTRUNK_SEED sets the seed.
"""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from qtrunk_fpga import bench, shell, verilate

HERE = Path(__file__).parent
PARTS = {
    "qt_shell_bench": ["upsets.vlt", "qt_partition.sv", "partition.cpp", *bench.STATE_SOURCES],
    "qt_blocks_bench": [
        *("visible.vlt", "qt_module_pace.sv"),
        *(f"qt_{part}_rigs.sv" for part in ("cell", "transmit", "receive")),
    ],
}


@dataclass(frozen=True)
class Top:
    name: str

    @property
    def sources(self):
        names = ["qt_stream.sv", "qt_mac_rules.sv", *PARTS[self.name], f"{self.name}.sv"]
        return [shell.LINT_WAIVERS, *shell.sources(), *(HERE / "tops" / name for name in names)]

    def lint(self):
        verilate.lint(self.name, self.sources)

    def run(self, checks):
        bench.run(
            self.name,
            self.sources,
            HERE / "checks" / f"check_{checks}.py",
            only=os.environ.get("QTRUNK_CHECK", ""),
            environment={"COCOTB_REWRITE_ASSERTION_FILES": "*/checks/*.py"},
            name=self.name,
        )


@pytest.fixture
def top(request):
    return Top(request.module.TOP)
