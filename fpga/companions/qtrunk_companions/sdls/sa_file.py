"""An association's file, which also records how far its counters have come."""

import fcntl
import json
import os
import stat
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self

from pydantic import ValidationError

from qtrunk.errors import QtrunkError
from qtrunk.library.bundle import sync_folder
from qtrunk.validation import complaints, shown
from qtrunk_companions.sdls.association import FORMAT, Association, Counters, Direction

MAX_BYTES = 64 * 1024

# An entry of a file of test vectors has these as well, and serves as it is.
_IGNORED = {"name", "note", "test", "aad", "data", "mac", "fecf_valid", "expect"}
_IGNORED |= {"plain_frame", "protected_frame"}


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{shown(name)} is given twice")
    return dict(pairs)


def _document(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
    try:
        document = json.loads(content, object_pairs_hook=_unambiguous)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise ValueError("it must hold one JSON object")
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(f"its version {version} needs a later qtrunk; this one reads {FORMAT}")
    return document


def parse(document: dict[str, Any]) -> Association:
    fields = {name: value for name, value in document.items() if name not in _IGNORED}
    try:
        return Association.model_validate(fields)
    except ValidationError as error:
        raise ValueError(complaints(error.errors())) from None


class SaFile:
    """Holds the file's lock while it is open, so two runs take turns."""

    def __init__(self, path: Path, on_wait: Callable[[], None] = lambda: None) -> None:
        self._name, self._path = path, path.resolve()
        self._file = self._lock(on_wait)
        try:
            if os.fstat(self._file.fileno()).st_nlink > 1:
                raise ValueError("it has another hard link, which would keep the old counters")
            self._document = _document(self._file.read(MAX_BYTES + 1))
            self.association = parse(self._document)
        except ValueError as error:
            self._file.close()
            raise QtrunkError(f"{path}: {error}") from None

    def _lock(self, on_wait: Callable[[], None]) -> IO[bytes]:
        if not stat.S_ISREG(self._name.stat().st_mode):
            raise QtrunkError(f"{self._name}: it must be a regular file, to keep the counters in")
        while True:
            file = self._path.open("rb")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(file, fcntl.LOCK_EX)
            # The run before may have put a new file in its place.
            if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):
                return file
            file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def advance(self, direction: Direction, counters: Counters) -> None:
        """Returns once the counters would outlast a power cut."""
        sa = self.association.sa
        progress = {"iv": counters.iv.to_bytes(sa.iv_len).hex()}
        if sa.sn_field_len:
            progress["sn"] = counters.sn.to_bytes(sa.sn_field_len).hex()
        document = {"version": FORMAT, **self._document}
        document["next"] = {**document.get("next", {}), direction: progress}
        try:
            self._replace(json.dumps(document, indent=2).encode() + b"\n")
        except OSError as error:
            raise QtrunkError(f"{self._name}: cannot store the next IV: {error.strerror}") from None
        self._document, self.association = document, parse(document)

    def _replace(self, content: bytes) -> None:
        """The new file holds the key, so it gets the old one's rights. It is born locked."""
        old = os.fstat(self._file.fileno())
        descriptor, name = tempfile.mkstemp(prefix=f".{self._path.name}.", dir=self._path.parent)
        draft = os.fdopen(descriptor, "wb", buffering=0)
        try:
            fcntl.flock(draft, fcntl.LOCK_EX)
            Path(name).write_bytes(content)
            if (old.st_uid, old.st_gid) != (os.geteuid(), os.fstat(descriptor).st_gid):
                os.fchown(descriptor, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
            os.replace(name, self._path)
        except BaseException:
            draft.close()
            Path(name).unlink(missing_ok=True)
            raise
        self._file.close()
        self._file = draft
        sync_folder(self._path.parent)
