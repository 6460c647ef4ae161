"""Compiles RTL with Verilator into shared libraries that the simulated board loads."""

import gzip
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from qtrunk_fpga.paths import FPGA


class BuildError(Exception):
    """A tool refused the RTL; the message holds its output."""


def tool_environment() -> dict[str, str]:
    """The tools are installed beside this Python, whether or not the caller's PATH has them."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {**os.environ, "PATH": path, "MAKEFLAGS": ""}


def run_tool(command: Sequence[str | Path]) -> str:
    result = subprocess.run(
        command, env=tool_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        raise BuildError(f"{command[0]} failed:\n{result.stdout[-6000:]}")
    return result.stdout


def lint(top: str, sources: Sequence[Path]) -> None:
    run_tool(["verilator", "--lint-only", "-Wall", "--top-module", top, *sources])


def build_library(top: str, sources: Sequence[Path], work: Path, *options: str) -> Path:
    """Builds `sources`, with their C++ interface among them, and returns the library."""
    work.mkdir(parents=True, exist_ok=True)
    run_tool(
        [
            *("verilator", "--cc", "--exe", "--build", "-j", "0", "-O3", "--no-assert"),
            *("--x-assign", "fast", "--x-initial", "fast", "--output-split", "0"),
            *("--top-module", top, "--prefix", "Vmodel", "--Mdir", work, "-o", "model.so"),
            *("-MAKEFLAGS", "OPT_FAST=-O2 OPT_GLOBAL=-O1"),
            *("-CFLAGS", "-fPIC -fvisibility=hidden -ffunction-sections -fdata-sections"),
            *("-LDFLAGS", "-shared -s -Wl,--gc-sections,--as-needed"),
            *options,
            *sources,
        ]
    )
    return work / "model.so"


def build_module_image(sources: Sequence[Path], identity: int, work: Path) -> bytes:
    """A module's artifact for the simulated board. As in a bitstream, a checksum closes it."""
    library = build_library(
        "qt_cipher", [*sources, FPGA / "sim/module.cpp"], work, f"-GIdentity=32'd{identity}"
    )
    return gzip.compress(library.read_bytes(), mtime=0)
