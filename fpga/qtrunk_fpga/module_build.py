"""Builds a module for a board: an image, and the manifest that describes it."""

import fcntl
import hashlib
import shutil
from pathlib import Path

from qtrunk.library import Bundle, LibraryError, Manifest, Target
from qtrunk.library.bundle import write_atomically
from qtrunk.library.manifest import FORMAT, Artifact
from qtrunk_fpga import verilate
from qtrunk_fpga.module import Module, digest
from qtrunk_fpga.paths import BUILD, FPGA, ROOT
from qtrunk_fpga.vcu108 import design, vivado
from qtrunk_fpga.vcu108.image import FILE as CARD_IMAGE_FILE

LIBRARY = BUILD / "library"
IMAGE_FILE = "image.so.gz"

# Beside a module's sources, these decide what its image holds.
_RECIPE = (Path(verilate.__file__), FPGA / "sim/module.cpp", ROOT / "toolchain/conda.txt")


def library_of(board: str) -> Path:
    return LIBRARY if board == "sim" else vivado.WORK / "library"


def _image(module: Module) -> bytes:
    """Compiles the module, unless that was last done from the same inputs."""
    work = BUILD / "modules" / module.name
    work.mkdir(parents=True, exist_ok=True)
    image = work / digest([module.identity], [*module.sources, *_RECIPE])
    with work.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            shutil.rmtree(work)
            work.mkdir()
            compiled = verilate.build_module_image(module.sources, module.identity, work)
            write_atomically(image, compiled)
        return image.read_bytes()


def build(module: Module, shell: str, library: Path = LIBRARY) -> bool:
    """Leaves the module in `library`/NAME, and says whether that changed. A change unsigns it."""
    return _store(module, Target(board="sim", shell=shell), IMAGE_FILE, _image(module), library)


def build_for_card(module: Module, static: vivado.Static, library: Path) -> bool:
    """As `build`, with Vivado."""
    target = Target(board=design.NAME, shell=static.stamp)
    return _store(module, target, CARD_IMAGE_FILE, static.image(module), library)


def _store(module: Module, target: Target, file: str, image: bytes, library: Path) -> bool:
    manifest = Manifest(
        format=FORMAT,
        name=module.name,
        version=module.description.version,
        identity=module.identity,
        target=target,
        image=Artifact(file=file, bytes=len(image), sha256=hashlib.sha256(image).hexdigest()),
        ciphers=module.description.ciphers,
    ).encode()

    folder = library / module.name
    try:
        present = Bundle.read(folder)
        if (present.manifest, present.image) == (manifest, image):
            return False
    except (LibraryError, FileNotFoundError):
        pass
    Bundle(manifest, b"", image).write(folder)
    return True
