"""The shell's sources, and the identity that binds a module to them."""

import hashlib
from pathlib import Path

from qtrunk_fpga.paths import BUILD, FPGA, RTL, SLOT_PACKAGE

REGISTER_DESCRIPTION = FPGA / "regs/qt_regs.rdl"
LINT_WAIVERS = FPGA / "regs/generated.vlt"
GENERATED = BUILD / "regs"


def written_sources() -> list[Path]:
    names = "cells/qt_secded_pkg.sv", "shell/qt_line_pkg.sv", "shell/qt_shell_pkg.sv"
    packages = [SLOT_PACKAGE, *(RTL / name for name in names)]
    modules = sorted([*RTL.glob("cells/*.sv"), *RTL.glob("shell/**/*.sv")])
    return packages + [path for path in modules if path not in packages]


def sources() -> list[Path]:
    """Everything under the top `qt_shell`, in compile order. Needs `make generate`."""
    generated = ["qt_codes_pkg.sv", "qt_regs_pkg.sv", "qt_regs.sv"]
    return [GENERATED / name for name in generated] + written_sources()


def build_identity() -> str:
    """The 16 hexadecimal digits that the shell shows in its build registers."""
    digest = hashlib.sha256()
    for path in [REGISTER_DESCRIPTION, *written_sources()]:
        digest.update(path.read_text().encode())
    return digest.hexdigest()[:16]
