"""A lab's folder, and how other commands find a running lab."""

import fcntl
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from qtrunk.errors import QtrunkError

DESCRIPTION = "lab.json"
# All else that a lab writes. Its folder may hold the user's own files too.
PARTS = "qtrunk-lab"
_MARK = "removed-when-the-lab-stops"


def _home() -> Path:
    """Holds the default lab, and a link to each running one."""
    home = Path(tempfile.gettempdir()) / f"qtrunk-{os.getuid()}"
    with suppress(FileNotFoundError):
        found = home.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise QtrunkError(f"{home} is not a private folder of yours; remove it, or set TMPDIR")
    return home


def default_folder() -> Path:
    return _home() / "lab"


@contextmanager
def _locked(folder: Path, kind: int) -> Iterator[bool]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, kind)
            taken = True
        except BlockingIOError:
            taken = False
        yield taken
    finally:
        os.close(descriptor)


def is_running(folder: Path) -> bool:
    try:
        with _locked(folder / PARTS, fcntl.LOCK_SH | fcntl.LOCK_NB) as taken:
            return not taken
    except (FileNotFoundError, NotADirectoryError):
        return False


@contextmanager
def claim(folder: Path) -> Iterator[Path]:
    """Yields an empty, private folder for the parts, and afterwards removes what the lab made."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as taken:
        if not taken:
            raise QtrunkError(f"a lab is running in {folder}; stop it, or give another --dir")
        for path in (folder / PARTS, folder / DESCRIPTION):
            if os.path.lexists(path) and not (folder / PARTS / _MARK).exists():
                raise QtrunkError(f"{path} is in the way; move it, or give another --dir")
        try:
            _clear(folder)  # a lab that was killed leaves its files
            (folder / PARTS).mkdir(mode=0o700)
            (folder / PARTS / _MARK).touch()
            with _locked(folder / PARTS, fcntl.LOCK_EX):
                yield folder / PARTS
        finally:
            _clear(folder)
            with suppress(OSError):
                for path in made:
                    path.rmdir()


def _clear(folder: Path) -> None:
    (folder / DESCRIPTION).unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        shutil.rmtree(folder / PARTS)


def write_description(folder: Path, description: dict[str, Any]) -> None:
    """In one step, since scripts wait for the file. It holds a token, so it is private."""
    with tempfile.NamedTemporaryFile("w", dir=folder / PARTS, delete=False) as draft:
        json.dump(description, draft, indent=2)
    os.replace(draft.name, folder / DESCRIPTION)


@contextmanager
def announce(folder: Path) -> Iterator[None]:
    """Lets `find_description` find the lab in this folder."""
    _home().mkdir(mode=0o700, exist_ok=True)
    link = _home() / f"running-{os.getpid()}"
    for old in _home().glob("running-*"):
        if old == link or not Path("/proc", old.name.removeprefix("running-")).exists():
            old.unlink(missing_ok=True)
    link.symlink_to(folder)
    try:
        yield
    finally:
        link.unlink(missing_ok=True)
        with suppress(OSError):
            _home().rmdir()


def find_description(folder: Path | None) -> dict[str, Any]:
    """The lab.json of the lab in that folder, or else of the only one that this user runs."""
    if folder is None:
        running = sorted({link.resolve() for link in _home().glob("running-*") if is_running(link)})
        if not running:
            raise QtrunkError("no lab is running: start `qtrunk lab`, or give --controller")
        if len(running) > 1:
            raise QtrunkError(f"choose a lab with --lab: {', '.join(map(str, running))}")
        folder = running[0]
    if not is_running(folder):
        raise QtrunkError(f"no lab is running in {folder}")
    try:
        description: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
    except FileNotFoundError:
        raise QtrunkError(f"the lab in {folder} is not ready yet") from None
    return description
