"""Places and routes three blocks on an ECP5, as a check on timing that counts wires too.

An ECP5 has four-input LUTs and an older process, so its frequencies are not an UltraScale's.
They show which path limits a block, and how the blocks compare.
"""

import json
import re
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import click

from qtrunk_fpga import shell
from qtrunk_fpga.module import MODULES, Module, digest
from qtrunk_fpga.paths import BUILD, FPGA, ROOT
from qtrunk_fpga.synth.flow import elaborate
from qtrunk_fpga.verilate import BuildError, run_tool

BLOCKS = ("aes-round", "ghash-loop", "record-parser")
HARNESSES = FPGA / "synth/placed.sv"
PLACEMENTS = BUILD / "synth/placed"

_DEVICE = ("--25k", "--package", "CABGA256", "--speed", "8")
_TOOLS = (ROOT / "toolchain/conda.txt", ROOT / "toolchain/python.lock", Path(__file__))
_YOSYS = (
    "read_rtlil design.il",
    "setattr -mod -unset keep_hierarchy",
    "setattr -unset keep_hierarchy",
    "scratchpad -set abc9.verify 0",
    "scratchpad -set abc9.nomfs 1",
    "synth_lattice -family ecp5 -nobram -nolutram -nodsp -json netlist.json",
)


def sources() -> list[Path]:
    module = Module.read(MODULES / "aes-gcm").sources
    return list(dict.fromkeys([*shell.sources(), *module, HARNESSES]))


def top_of(block: str) -> str:
    return f"qt_placed_{block.replace('-', '_')}"


@dataclass(frozen=True)
class Timing:
    """A design's longest path, after routing."""

    megahertz: float
    luts: int
    wires: int
    logic_ns: float
    routing_ns: float
    start: str
    end: str

    @classmethod
    def read(cls, report: dict[str, Any]) -> Self:
        ((clock, speed),) = report["fmax"].items()
        edge = f"posedge {clock}"
        (path,) = (it["path"] for it in report["critical_paths"] if it["from"] == it["to"] == edge)
        routing = sum(step["delay"] for step in path if step["type"] == "routing")
        start, end = (re.sub(r"_TRELLIS_.*", "", path[at]["to"]["cell"]) for at in (0, -1))
        return cls(
            megahertz=speed["achieved"],
            luts=report["utilization"]["TRELLIS_COMB"]["used"],
            wires=sum(step["type"] == "routing" and step["delay"] > 0 for step in path),
            logic_ns=sum(step["delay"] for step in path) - routing,
            routing_ns=routing,
            start=start,
            end=end,
        )


def place(top: str, files: list[Path], work: Path) -> Timing:
    """Does nothing if the design elaborates as it did the last time."""
    design = elaborate(top, files)
    without_lines = re.sub(r"^ *attribute \\src .*\n", "", design, flags=re.M)
    report = work / f"report-{digest([without_lines], _TOOLS)[:16]}.json"
    if not report.exists():
        work.mkdir(parents=True, exist_ok=True)
        # This nextpnr is WebAssembly, and has a /tmp of its own.
        with chdir(work):
            Path("design.il").write_text(design)
            run_tool(["yosys", "-q", "-p", "; ".join(_YOSYS)])
            run_tool(
                [
                    *("yowasp-nextpnr-ecp5", *_DEVICE, "--json", "netlist.json", "--seed", "1"),
                    *("--freq", "322", "--timing-allow-fail", "--log", "nextpnr.log"),
                    *("--report", report.name),
                ]
            )
    return Timing.read(json.loads(report.read_bytes()))


@click.command()
@click.argument("blocks", nargs=-1, type=click.Choice(BLOCKS))
def main(blocks: tuple[str, ...]) -> None:
    """Places and routes BLOCKS, or all of them, in build/synth/placed/."""
    click.echo("\nOn an ECP5 of speed grade 8, by nextpnr:")
    for block in blocks or BLOCKS:
        try:
            it = place(top_of(block), sources(), PLACEMENTS / block)
        except BuildError as error:
            raise click.ClickException(str(error)) from None
        click.echo(
            f"{block}: {it.megahertz:.0f} MHz in {it.luts:,} LUT4s\n"
            f"  {it.logic_ns:.1f} ns of logic and {it.routing_ns:.1f} ns in {it.wires} wires: "
            f"{it.start} -> {it.end}"
        )


if __name__ == "__main__":
    main()
