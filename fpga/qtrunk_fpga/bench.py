"""Builds a design with Verilator and runs cocotb tests against it.

Registers start with random values. QTRUNK_SEED sets the seed, and QTRUNK_WAVES=1 leaves dump.vcd
in the bench's folder under build/bench/.
"""

import ctypes
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cocotb_tools.config
from find_libpython import find_libpython

from qtrunk.errors import QtrunkError
from qtrunk.library.bundle import write_atomically
from qtrunk_fpga.module import digest
from qtrunk_fpga.paths import BUILD, ROOT
from qtrunk_fpga.verilate import run_tool, tool_environment

BENCHES = BUILD / "bench"
STATE_SOURCES = [
    Path(__file__).with_name(name) for name in ("qt_bench_state.sv", "bench_state.cpp")
]

_TOOL_VERSIONS = ROOT / "toolchain/conda.txt"


class BenchError(QtrunkError):
    """A test failed, or none ran. The simulator's output is attached as a note."""


def default_seed() -> int:
    return int(os.environ.get("QTRUNK_SEED", "1"))


def snapshot(state: Any) -> bytes:
    """All that the design holds now. `state` is its instance of qt_bench_state."""
    return ctypes.string_at(int(state.address.value), int(state.bytes.value))


def _compile(top: str, sources: Sequence[Path], work: Path, options: Sequence[str]) -> Path:
    # Signals that cocotb can see cannot be optimised away, so it sees only the top's own.
    visible = work / "visible.vlt"
    visible.write_text(f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n')
    libraries = cocotb_tools.config.libs_dir
    run_tool(
        [
            *("verilator", "--cc", "--exe", "--vpi", "-O3", "--output-split", "0"),
            *("--x-initial", "unique", "--timescale", "1ns/1ps"),
            *("--top-module", top, "--prefix", "Vtop", "--Mdir", work),
            *("-LDFLAGS", f"-Wl,-rpath,{libraries} -L{libraries} -lcocotbvpi_verilator"),
            *options,
            *(visible, cocotb_tools.config.share_dir / "lib/verilator/verilator.cpp", *sources),
        ]
    )

    # Verilator's runtime takes longer to compile than most designs, so benches share it.
    flags = [option for option in options if not option.startswith("-G")]
    runtime = BENCHES / f"runtime-{digest(flags, [_TOOL_VERSIONS, Path(__file__)])[:8]}"
    runtime.mkdir(exist_ok=True)
    for compiled in runtime.glob("verilated*.o"):
        shutil.copyfile(compiled, work / compiled.name)
    run_tool(["make", "-j2", "-C", work, "-f", "Vtop.mk", "OPT_FAST=-O1", "OPT_GLOBAL=-O1"])
    for compiled in work.glob("verilated*.o"):
        if not (runtime / compiled.name).exists():
            write_atomically(runtime / compiled.name, compiled.read_bytes())
    return work / "Vtop"


def _build(top: str, sources: Sequence[Path], work: Path, options: Sequence[str]) -> Path:
    inputs = [*sources, _TOOL_VERSIONS, ROOT / "toolchain/python.lock", Path(__file__)]
    simulator = work / f"simulator-{digest([top, *options], inputs)[:16]}"
    work.mkdir(parents=True, exist_ok=True)
    with work.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not simulator.exists():
            shutil.rmtree(work)
            work.mkdir()
            _compile(top, sources, work, options).rename(simulator)
    return simulator


def _faults(results: Path, status: int) -> list[str]:
    """The first failure in full, since one fault often fails many tests."""
    faults: list[str] = []
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    for case in cases:
        for fault in (*case.iter("failure"), *case.iter("error")):
            reason = fault.get("message") or fault.get("type")
            faults.append(case.get("name", "") + (" failed too" if faults else f": {reason}"))
    if status != 0:
        faults.append(f"the simulator ended with status {status}")
    elif all(case.find("skipped") is not None for case in cases):
        faults.append("no test ran")
    return faults


def run(
    top: str,
    sources: Sequence[Path],
    tests: Path | str,
    *,
    parameters: Mapping[str, object] | None = None,
    options: Sequence[str] = (),
    only: str = "",
    seed: int | None = None,
    environment: Mapping[str, str] | None = None,
    plusargs: Sequence[str] = (),
    name: str = "",
) -> None:
    """Runs the cocotb tests in a file or an importable module, and raises BenchError if one fails.

    `options` go to Verilator, `only` is a regular expression that selects tests, and `name` is the
    folder in which the build is kept until a source changes.
    """
    seed = default_seed() if seed is None else seed
    waves = os.environ.get("QTRUNK_WAVES") == "1"
    options = [*options, *(f"-G{key}={value}" for key, value in (parameters or {}).items())]
    work = BENCHES / (name or f"{top}-{digest([*sources, *options], [])[:8]}")
    if waves:
        options += ["--trace-vcd", "--trace-structs"]
    simulator = _build(top, sources, work, options)

    search_path = [*sys.path, str(tests.resolve().parent)] if isinstance(tests, Path) else sys.path
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.xml")
        finished = subprocess.run(
            [
                simulator,
                *("+verilator+rand+reset+2", f"+verilator+seed+{seed % (2**31 - 1) or 1}"),
                *(["--trace"] if waves else []),
                *plusargs,
            ],
            cwd=work,
            env={
                **tool_environment(),
                "GPI_USERS": f"{find_libpython()};{cocotb_tools.config.pygpi_entry_point()}",
                "PYGPI_PYTHON_BIN": sys.executable,
                "PYTHONPATH": os.pathsep.join(search_path),
                "COCOTB_TOPLEVEL": top,
                "COCOTB_TEST_MODULES": tests.stem if isinstance(tests, Path) else tests,
                "COCOTB_TEST_FILTER": only,
                "COCOTB_RANDOM_SEED": str(seed),
                "COCOTB_RESULTS_FILE": str(results),
                "COCOTB_REWRITE_ASSERTION_FILES": "test_*.py",
                "COCOTB_TRUST_INERTIAL_WRITES": "1",
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                **(environment or {}),
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        log = work / "last.log"
        write_atomically(log, finished.stdout.encode())
        if faults := _faults(results, finished.returncode):
            error = BenchError(f"{'; '.join(faults)} (seed {seed}; see {log})")
            error.add_note(finished.stdout[-20_000:])
            raise error
