"""Finds qtrunk's compiled programs, such as `qtrunk-agent`."""

import os
import sysconfig
from pathlib import Path

from qtrunk.errors import QtrunkError

_CHECKOUT_PROGRAMS = Path(__file__).resolve().parents[2] / ".tools" / "bin"


def find_program(name: str) -> Path:
    """The program in a checkout's .tools/bin or, once installed, beside the `qtrunk` script."""
    folders = (
        _CHECKOUT_PROGRAMS,
        Path(sysconfig.get_path("scripts")),
        Path(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))),
    )
    for folder in folders:
        if os.access(folder / name, os.X_OK):
            return folder / name
    raise QtrunkError(f"the program {name} is not installed; in a checkout, run `make setup`")
