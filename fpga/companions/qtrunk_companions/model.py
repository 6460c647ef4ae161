"""Lints a design, and compiles it with the bridge into a library, on first use."""

import contextlib
import shutil
import sys
from pathlib import Path

from qtrunk.errors import QtrunkError
from qtrunk_companions.design import COMMON, PRODUCTS, Design, made
from qtrunk_fpga import verilate
from qtrunk_fpga.module import digest
from qtrunk_fpga.paths import ROOT

_WAIVERS = COMMON / "generated.vlt"
_RECIPE = (Path(__file__), Path(verilate.__file__))


def _compiler() -> list[str]:
    pins = (ROOT / "toolchain/conda.txt").read_text().splitlines()
    return [pin for pin in pins if pin.startswith("verilator")]


def _overrides(design: Design) -> list[str]:
    return [f"-G{name}={value}" for name, value in design.parameters.items()]


def lint(design: Design) -> None:
    options = ["--lint-only", "-Wall", "--top-module", design.top, *_overrides(design)]
    verilate.run_tool(["verilator", *options, _WAIVERS, *design.sources()])


def _exposures(design: Design) -> str:
    pairs = (name.split(".") for name in design.exposed)
    lines = [f'public_flat_rw -module "{module}" -var "{variable}"' for module, variable in pairs]
    return "\n".join(["`verilator_config", *lines, ""])


def library(design: Design) -> Path:
    sources = [_WAIVERS, *design.sources(), COMMON / "bridge.cpp"]
    options = [*_overrides(design), "-CFLAGS", f"-DSTREAMS={design.streams}"]

    def build(work: Path) -> None:
        exposures = work / "exposed.vlt"
        exposures.write_text(_exposures(design))
        # Verilator's runtime takes as long to compile as a design, so the models share it.
        runtime = PRODUCTS / f"runtime-{digest(_compiler(), [Path(verilate.__file__)])[:8]}"
        shared = [str(path) for path in runtime.glob("*.o")]
        speedups = ["-MAKEFLAGS", "VM_GLOBAL_FAST=", "-LDFLAGS", " ".join(shared)] if shared else []
        if design.exposed:  # a test's model runs for less time than it takes to optimise
            speedups += ["-MAKEFLAGS", "OPT_FAST=-O1"]
        if sys.stderr.isatty():
            print(f"qtrunk: compiling the model of {design.name}, just this once", file=sys.stderr)
        try:
            verilate.build_library(design.top, [exposures, *sources], work, *options, *speedups)
        except verilate.BuildError as error:
            raise QtrunkError(f"cannot compile the model of {design.name}: {error}") from None
        if not shared:
            _keep_runtime(work, runtime)

    name = f"{design.name}-{digest(design.exposed, [])[:8]}" if design.exposed else design.name
    inputs = [design.top, *options, *_compiler()]
    return made(PRODUCTS / "models" / name, inputs, [*sources, *_RECIPE], build) / "model.so"


def _keep_runtime(work: Path, runtime: Path) -> None:
    draft = work / "runtime"
    draft.mkdir()
    for compiled in work.glob("verilated*.o"):
        shutil.move(compiled, draft)
    with contextlib.suppress(OSError):  # another build was first
        draft.rename(runtime)
