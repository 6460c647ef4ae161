"""The Yosys flow: SystemVerilog in, a flat netlist out."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from qtrunk_fpga.module import digest
from qtrunk_fpga.paths import ROOT
from qtrunk_fpga.verilate import run_tool

_MODULE = re.compile(r"^((?:attribute [^\n]*\n)*)module (\S+)\n(.*?)^end\n", re.M | re.S)
_INSTANCE = re.compile(r"^  cell (\\\S+)", re.M)
_NUMBERED_NAME = re.compile(r"(?<=\s)(?:\$\S*)?\$\d+\S*")  # of a wire or cell that Yosys made


def _without_serial_numbers(body: str) -> str:
    seen: dict[str, int] = {}
    return _NUMBERED_NAME.sub(lambda match: f"${seen.setdefault(match[0], len(seen))}", body)


def _merge_identical_modules(rtlil: str) -> str:
    """The front end makes a module of every instance. This keeps one of each kind to map."""
    modules = {name: (attributes, body) for attributes, name, body in _MODULE.findall(rtlil)}
    kinds: dict[tuple[str, str], str] = {}
    representative: dict[str, str] = {}
    kept = [rtlil[: rtlil.index("\n", rtlil.index("autoidx")) + 1]]

    def represent(name: str) -> str:
        if name in modules and name not in representative:
            attributes, body = modules[name]
            body = _INSTANCE.sub(lambda match: f"  cell {represent(match[1])}", body)
            representative[name] = kinds.setdefault(
                (attributes, _without_serial_numbers(body)), name
            )
            if representative[name] == name:
                kept.append(f"{attributes}module {name}\n{body}end\n")
        return representative.get(name, name)

    for name in modules:
        represent(name)
    return "".join(kept)


def _yosys(scratch: str, *commands: str, quiet: bool = True) -> None:
    script = Path(scratch, "script.ys")
    script.write_text("\n".join(commands) + "\n")
    run_tool(["yosys", "-q" if quiet else "-QT", "-s", script])


def elaborate(top: str, sources: Sequence[Path], overrides: Sequence[str] = ()) -> str:
    """The design as RTLIL, with one module for each kind of instance."""
    with tempfile.TemporaryDirectory() as scratch:
        files, design = Path(scratch, "files"), Path(scratch, "design.il")
        files.write_text("".join(f'"{path.resolve()}"\n' for path in sources))
        _yosys(
            scratch,
            "read_slang --best-effort-hierarchy --ignore-assertions --unroll-limit 1000000 "
            f"--top {top} {' '.join(overrides)} -f {files}",
            f"write_rtlil {design}",
            quiet=False,  # or the front end's errors are not shown
        )
        return _merge_identical_modules(design.read_text())


def synthesise(
    top: str,
    sources: Sequence[Path],
    netlist: Path,
    *,
    parameters: Mapping[str, object] | None = None,
    block_ram: bool = False,
) -> None:
    """Writes `netlist` as Yosys JSON, unless it was last made from the same inputs.

    A module marked keep_hierarchy is mapped by itself, and flattened only afterwards.
    """
    overrides = [f"-G {name}={value}" for name, value in (parameters or {}).items()]
    recipe = [*sources, Path(__file__), ROOT / "toolchain/conda.txt"]
    inputs = digest([top, block_ram, *overrides], recipe)
    stamp = netlist.with_suffix(".inputs")
    if netlist.exists() and stamp.exists() and stamp.read_text() == inputs:
        return
    netlist.parent.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        design = Path(scratch, "design.il")
        design.write_text(elaborate(top, sources, overrides))
        _yosys(
            scratch,
            f"read_rtlil {design}",
            "scratchpad -set abc9.verify 0",
            "scratchpad -set abc9.nomfs 1",  # ABC's &mfs stalls on logic that is mostly XOR
            f"synth_xilinx -family xcu -flatten {'' if block_ram else '-nobram'} -noiopad "
            f"-noclkbuf -top {top}",
            "setattr -mod -unset keep_hierarchy",
            "setattr -unset keep_hierarchy -unset src -unset hdlname -unset module_not_derived",
            "flatten",
            "delete t:$scopeinfo",
            "opt_clean",
            f"hierarchy -top {top} -purge_lib",
            f'write_json "{netlist}"',
        )
    stamp.write_text(inputs)
