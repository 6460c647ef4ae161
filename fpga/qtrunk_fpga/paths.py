"""Where the RTL and its build products are in a checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FPGA = ROOT / "fpga"
RTL = FPGA / "rtl"
BUILD = ROOT / "build"

SLOT_PACKAGE = RTL / "qt_slot_pkg.sv"
