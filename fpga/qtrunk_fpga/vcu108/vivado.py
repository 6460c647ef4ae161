"""Runs the Tcl of fpga/board/vivado/, and keeps what need not be built again."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from qtrunk.errors import QtrunkError
from qtrunk_fpga.module import MODULES, Module, digest
from qtrunk_fpga.paths import BUILD
from qtrunk_fpga.vcu108 import design, image

WORK = BUILD / design.NAME
SCRIPTS = design.BOARD / "vivado"
# The static design is routed around the module that is hardest to fit.
FIRST_MODULE = MODULES / "aes-gcm"

_VIVADO = ("vivado", "-mode", "batch", "-nolog", "-nojournal", "-notrace", "-source")
_SYNC_WORD = bytes.fromhex("aa995566")
_CAUSE = re.compile(r"^ERROR.*|^.+(?=\n +while executing)", re.M)  # Vivado's own, or Tcl's
_NEEDED = (
    "building for the VCU108 needs `vivado` on the PATH: source settings64.sh of Vivado 2023.2 or "
    "later, with Virtex UltraScale installed. It needs three licences: Vivado Enterprise, or the "
    "kit's voucher, for the XCVU095; the 10G/25G Ethernet MAC (xxv_eth_mac_pcs, paid or for "
    "evaluation); and the 100G Ethernet MAC (cmac, free). See docs/board.md"
)


def _run(step: str, folder: Path, **settings: object) -> None:
    log = folder / f"{step}.log"
    print(f"Vivado is writing {log}", file=sys.stderr)
    with log.open("w") as output:
        status = subprocess.call(
            [*_VIVADO, SCRIPTS / f"{step}.tcl"],
            cwd=folder,
            env=os.environ | {f"QT_{name.upper()}": str(it) for name, it in settings.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    if status != 0:
        cause = _CAUSE.search(log.read_text(errors="replace"))
        reason = cause[0] if cause else f"Vivado ended with status {status}"
        raise QtrunkError(f"{reason} (see {log})")


def _listed(sources: list[Path]) -> str:
    return "\n".join(map(str, sources))


def _emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def _synthesised(module: Module, static: Path) -> Path:
    """The module's folder, which holds its netlist once this returns."""
    folder = static / f"{module.name}-{digest([module.identity], module.sources)[:12]}"
    done = folder / "synthesised"
    if not done.exists():
        sources = _listed([*module.sources, design.REGION])
        _run("synthesise", _emptied(folder), sources=sources, identity=f"{module.identity:08x}")
        done.touch()
    return folder


def _bitstream(path: Path) -> bytes:
    content = path.read_bytes()
    if len(content) % 4 or content.find(_SYNC_WORD, 0, 1024) % 4:
        raise QtrunkError(f"{path} is not a bitstream in Vivado's own byte order")
    return content


@dataclass(frozen=True)
class Static:
    """A locked static design. No two runs of Vivado need give the same, so each has a stamp."""

    folder: Path
    stamp: str

    @classmethod
    def build(cls) -> Self:
        """Earlier designs stay: a module for a card that runs one can be built on no other."""
        if shutil.which("vivado") is None:
            raise QtrunkError(_NEEDED)
        sources = [*design.sources(), design.REGION]
        folder = WORK / f"static-{digest([], [*sources, *sorted(SCRIPTS.iterdir())])[:12]}"
        done = folder / "stamp"
        if not done.exists():
            first = _synthesised(Module.read(FIRST_MODULE), _emptied(folder))
            stamp = secrets.token_hex(8)
            _run("static", folder, sources=_listed(sources), stamp=stamp, first=first)
            done.write_text(stamp)
        for name in ("qtrunk.bit", "qtrunk.mcs"):
            (WORK / name).unlink(missing_ok=True)
            (WORK / name).symlink_to(Path(folder.name, name))
        return cls(folder, done.read_text())

    def image(self, module: Module) -> bytes:
        folder = _synthesised(module, self.folder)
        done = folder / "implemented"
        if not done.exists():
            _run("module", folder, static=self.folder)
            done.touch()
        return image.pack(
            image.Bitstreams(
                partial=_bitstream(folder / f"module_slot{slot}_partial.bin"),
                clearing=_bitstream(folder / f"module_slot{slot}_partial_clear.bin"),
                blank_clearing=_bitstream(self.folder / f"qtrunk_slot{slot}_partial_clear.bin"),
            )
            for slot in range(design.SLOTS)
        )
