"""Builds or lints the shell's model for the simulated board: `python -m qtrunk_fpga.board`."""

import os
import sys

from qtrunk_fpga import shell, verilate
from qtrunk_fpga.paths import BUILD, FPGA

TOP = "qt_sim_board"
MODEL = BUILD / "shell.so"


def main() -> None:
    sources = [shell.LINT_WAIVERS, *shell.sources(), FPGA / f"sim/{TOP}.sv"]
    try:
        if sys.argv[1:] == ["lint"]:
            verilate.lint(TOP, sources)
        else:
            model = verilate.build_library(TOP, [*sources, FPGA / "sim/shell.cpp"], BUILD / "shell")
            # A running board keeps the file that it has mapped.
            os.replace(model, MODEL)
    except verilate.BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
