"""Proves the assertions of a harness in fpga/formal about the shell's RTL, with Yosys and ABC."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from qtrunk.errors import QtrunkError
from qtrunk_fpga import shell
from qtrunk_fpga.paths import FPGA
from qtrunk_fpga.verilate import run_tool

HARNESSES = FPGA / "formal"
PATIENCE_S = 600

# Each holds for all time. The first finds its own invariant, the second suits two copies of a
# design, and the third needs the harness to assert an invariant.
_MERGE = "scleanup; lcorr; scorr; orpos"
REACHABILITY = f"{_MERGE}; dc2; pdr -T {PATIENCE_S}"
EQUIVALENCE = f"{_MERGE}; dprove -T {PATIENCE_S}"
INDUCTION = "bmc3 -F 3; orpos; ind -F 2"
_SEARCH = f"bmc3 -T {PATIENCE_S}"


@dataclass(frozen=True)
class Edit:
    """A change to one of the shell's files, for one proof."""

    file: str
    old: str
    new: str

    def apply(self, sources: Sequence[Path], folder: Path) -> list[Path]:
        (original,) = (path for path in sources if path.name == self.file)
        text = original.read_text()
        if text.count(self.old) != 1:
            raise QtrunkError(f"{self.file} does not hold {self.old!r} exactly once")
        edited = folder / self.file
        edited.write_text(text.replace(self.old, self.new))
        return [edited if path == original else path for path in sources]


@dataclass(frozen=True)
class Proof:
    top: str
    parameters: Mapping[str, object] = field(default_factory=dict)
    method: str = REACHABILITY
    starts_at_zero: bool = False  # as a configured FPGA does; otherwise registers hold anything
    several_clocks: bool = False
    free: Sequence[str] = ()  # signals that may then take any value: it proves more, and sooner
    given: Sequence[Edit] = ()  # by another proof

    def _model(self, folder: Path, edits: Sequence[Edit]) -> Path:
        sources = [*shell.sources(), HARNESSES / "qt_proof_reset.sv", HARNESSES / f"{self.top}.sv"]
        for edit in (*self.given, *edits):
            sources = edit.apply(sources, folder)
        files, model = folder / "files", folder / "model.aig"
        files.write_text("".join(f'"{path}"\n' for path in sources))
        overrides = " ".join(f"-G {name}={value}" for name, value in self.parameters.items())
        commands = [
            f"read_slang --unroll-limit 1000000 --top {self.top} {overrides} -f {files}",
            "setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy; flatten",
            "delete t:$scopeinfo; proc; opt_clean; memory_collect; memory_map",
            "opt_expr -keepdc; opt_clean",
            *(f"select -assert-count 1 w:{name}; cutpoint w:{name}" for name in self.free),
            "setundef -init -zero" if self.starts_at_zero else "",
            "opt -fast -keepdc -nosdff -nodffe",
            "clk2fflogic" if self.several_clocks else "async2sync; dffunmap",
            "select -assert-min 1 t:$assert",
            "setundef -undriven -anyseq; techmap; opt_expr -keepdc; opt_clean; aigmap",
            f"write_aiger -I -B -zinit {model}",
        ]
        (folder / "script.ys").write_text("\n".join(commands))
        run_tool(["yosys", "-QT", "-s", folder / "script.ys"])
        return model

    def verdict(self, *edits: Edit) -> Literal["proved", "refuted"]:
        """With `edits`, it only searches for a counterexample, which is quicker."""
        with tempfile.TemporaryDirectory() as scratch:
            model = self._model(Path(scratch), edits)
            method = _SEARCH if edits else self.method
            output = run_tool(["yosys-abc", "-c", f"read_aiger {model}; fold; strash; {method}"])
        if "was asserted in frame" in output:
            return "refuted"
        if re.search("Property proved|Networks are equivalent|UNSATISFIABLE", output):
            return "proved"
        raise QtrunkError(f"{self.top} is neither proved nor refuted:\n{output[-2000:]}")
