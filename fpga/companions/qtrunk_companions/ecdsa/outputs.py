"""Where proofs go, and how they get there."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from qtrunk.errors import QtrunkError

SUFFIX = ".proof"


def places(files: Sequence[Path], folder: Path, key: Path) -> dict[Path, Path]:
    """Each file's proof, under `folder` as the file is under the deepest folder that holds all."""
    # Links stay as they are, so that a proof has the name that the user knows its file by.
    named = {os.path.abspath(file): file for file in files}
    common = len(os.path.commonpath({os.path.dirname(name) for name in named}).rstrip("/")) + 1
    inputs = set(map(_identity, files))
    if len(named) < len(files) and inputs != set(map(_identity, named.values())):
        raise QtrunkError("two of the files would share a proof: name them without `..`")
    proofs = {file: folder / (name[common:] + SUFFIX) for name, file in named.items()}

    inputs.add(_identity(key))
    for proof in proofs.values():
        with suppress(FileNotFoundError):
            if _identity(proof) in inputs:
                raise QtrunkError(f"{proof} is an input, and a proof would overwrite it")
    return proofs


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def write(folder: Path, proofs: Iterable[tuple[Path, bytes]]) -> None:
    """Replaces no proof before all the new ones are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".qtrunk-", dir=folder) as drafts:
        paths = []
        for number, (path, content) in enumerate(proofs):
            with open(f"{drafts}/{number}", "wb") as draft:
                draft.write(content)
            paths.append(path)
        for parent in {path.parent for path in paths}:
            parent.mkdir(parents=True, exist_ok=True)
        for number, path in enumerate(paths):
            os.replace(f"{drafts}/{number}", path)
