"""What a companion design is made of, and what it may cost."""

import fcntl
import importlib
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from qtrunk.errors import QtrunkError
from qtrunk_fpga.module import digest
from qtrunk_fpga.paths import BUILD, FPGA, ROOT, RTL, SLOT_PACKAGE

COMPANIONS = FPGA / "companions"
COMMON = COMPANIONS / "common"
PRODUCTS = BUILD / "companions"
CRYPTO = RTL / "crypto"

AES_CELLS = (
    SLOT_PACKAGE,
    *(CRYPTO / f"qt_{name}.sv" for name in ("gcm_pkg", "aes_pkg", "aes_inverse_pkg")),
    CRYPTO / "qt_aes_sub_column.sv",
)

_PACKAGE = Path(__file__).parent


@dataclass(frozen=True)
class Budget:
    luts: int
    levels: int
    block_rams: float = 0  # with none, all memory is mapped to LUTs
    dsps: int = 0


@dataclass(frozen=True)
class Design:
    """A top with the ports clk_i, rst_i, axil_i and axil_o, of qt_companion_pkg's types.

    With streams it also has the arrays in_i, in_ready_o, out_o and out_ready_i.
    """

    name: str
    top: str
    rtl: tuple[Path, ...]  # packages first
    registers: Path  # NAME.rdl, with the addrmap NAME, gives NAME_port, NAME_pkg and NAME_codes_pkg
    budget: Budget
    streams: int = 0  # in each direction
    parameters: Mapping[str, int] = field(default_factory=dict)
    exposed: tuple[str, ...] = ()  # MODULE.VARIABLE, for tests that look inside or inject upsets

    def generated(self) -> Path:
        """The folder of the register block, its layout for drivers and its reference page."""

        def generate(folder: Path) -> None:
            from qtrunk_companions import regblock  # PeakRDL is slow to import

            regblock.generate(self.registers, folder)

        recipe = [_PACKAGE / "regblock.py", COMMON / "port.sv.in", ROOT / "toolchain/python.lock"]
        return made(
            PRODUCTS / "regs" / self.registers.stem, [], [self.registers, *recipe], generate
        )

    def sources(self) -> list[Path]:
        """Everything under the top, in compile order."""
        if not COMMON.is_dir():
            raise QtrunkError("the companion designs need a checkout in which `make setup` has run")
        folder, name = self.generated(), self.registers.stem
        generated = [folder / f"{name}{part}.sv" for part in ("_codes_pkg", "_pkg", "", "_port")]
        port = RTL / "shell/control/qt_axil_port.sv"
        return [COMMON / "qt_companion_pkg.sv", port, *generated, *self.rtl]


def made(
    folder: Path, words: Iterable[object], files: Iterable[Path], make: Callable[[Path], None]
) -> Path:
    """Has `make` fill an empty `folder`, unless that was last done from the same inputs."""
    stamp = folder / digest(words, files)
    if not stamp.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not stamp.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                stamp.touch()
    return folder


def families(module: str) -> list[str]:
    """The subpackages' modules of this name."""
    folders = sorted(path.parent.name for path in _PACKAGE.glob(f"*/{module}.py"))
    return [f"{__package__}.{folder}.{module}" for folder in folders]


def all_designs() -> dict[str, Design]:
    """Each family lists its own as DESIGNS in its design.py."""
    modules = map(importlib.import_module, families("design"))
    return {design.name: design for module in modules for design in module.DESIGNS}
