"""The board top's sources."""

from pathlib import Path

from qtrunk_fpga import shell
from qtrunk_fpga.paths import FPGA

BOARD = FPGA / "board"
NAME = "vcu108"
TOP = "qt_vcu108"
SLOTS = 2

REGISTER_DESCRIPTION = BOARD / "qt_card_regs.rdl"
REGION = BOARD / "rtl/qt_region.sv"
LINT_WAIVERS = [shell.LINT_WAIVERS, BOARD / "models/models.vlt"]


def sources() -> list[Path]:
    """All of ours but the partitions, in compile order. Needs `make generate`."""
    generated = ["qt_layout_pkg.sv", "qt_card_regs_pkg.sv", "qt_card_regs.sv"]
    package = BOARD / "rtl/qt_board_pkg.sv"
    modules = sorted({*BOARD.glob("rtl/*.sv")} - {package, REGION})
    return [*shell.sources(), *(shell.GENERATED / name for name in generated), package, *modules]


def models() -> list[Path]:
    """Stand-ins for the vendor's cores and primitives."""
    return sorted(BOARD.glob("models/*.sv"))
