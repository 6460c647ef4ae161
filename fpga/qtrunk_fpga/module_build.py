"""Builds a module for the simulated board: an image, and the manifest that describes it."""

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

LIBRARY = BUILD / "library"
IMAGE_FILE = "image.so.gz"

# Beside a module's sources, these decide what its image holds.
_RECIPE = (Path(verilate.__file__), FPGA / "sim/module.cpp", ROOT / "toolchain/conda.txt")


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
    image = _image(module)
    manifest = Manifest(
        format=FORMAT,
        name=module.name,
        version=module.description.version,
        identity=module.identity,
        target=Target(board="sim", shell=shell),
        image=Artifact(file=IMAGE_FILE, bytes=len(image), sha256=hashlib.sha256(image).hexdigest()),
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
