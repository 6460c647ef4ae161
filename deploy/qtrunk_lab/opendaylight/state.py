"""OpenDaylight's state folder. Java adds the datastore to it, and reads the tokens."""

import fcntl
import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from qtrunk.control.problems import Conflict, Invalid, NotFound
from qtrunk.control.tokens import Role
from qtrunk.errors import QtrunkError
from qtrunk.validation import check_name, shown

FORMAT = "1"
_KEY_BYTES = 32
_DATASTORE = "journal"  # as in deploy/opendaylight/resources/qtrunk-akka.conf


class Token(BaseModel):
    """The file tokens/SHA256, named by the token's hash."""

    name: str
    role: Role
    created: str


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tokens = folder / "tokens"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / "format").exists():
            self._write(folder / "format", f"{FORMAT}\n".encode())
        found = (folder / "format").read_text(errors="replace").strip()
        if found != FORMAT:
            raise QtrunkError(f"{folder}: format {shown(found)} is from a newer qtrunk")
        self._tokens.mkdir(mode=0o700, exist_ok=True)

    def claim(self) -> None:
        """Locks the folder until this process ends, whatever program it becomes."""
        lock = os.open(self.folder, os.O_RDONLY)
        os.set_inheritable(lock, True)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise QtrunkError(f"another OpenDaylight is using {self.folder}") from None

    def keystore_key(self, shared: Path | None) -> bytes:
        """With another key, OpenDaylight would ignore its whole keystore."""
        path = shared or self.folder / "keystore.key"
        if not path.exists():
            if (self.folder / _DATASTORE).exists():
                raise QtrunkError(f"{path} is missing; restore it, or use a new state_dir")
            self._write(path, secrets.token_bytes(_KEY_BYTES))
        if path.stat().st_size != _KEY_BYTES:
            raise QtrunkError(f"{path} is no key of {_KEY_BYTES} bytes")
        return path.read_bytes()

    def tokens(self) -> dict[Path, Token]:
        found = {}
        for path in self._tokens.iterdir():
            try:
                found[path] = Token.model_validate_json(path.read_bytes())
            except ValidationError:
                raise QtrunkError(f"{path} is not a token's file; remove it") from None
        return found

    def add_token(self, name: str, role: Role, token: str | None = None) -> str:
        try:
            check_name(name)
        except ValueError as error:
            raise Invalid(f"a token's name {error}") from None
        token = token or f"qt_{secrets.token_urlsafe(32)}"
        entry = Token(name=name, role=role, created=datetime.now(UTC).isoformat(timespec="seconds"))
        with self._changing_tokens():
            if any(other.name == name for other in self.tokens().values()):
                raise Conflict(f"a token named {name} exists; revoke it first")
            digest = hashlib.sha256(token.encode()).hexdigest()
            self._write(self._tokens / digest, entry.model_dump_json().encode())
        return token

    def revoke_token(self, name: str) -> None:
        with self._changing_tokens():
            path = next((at for at, token in self.tokens().items() if token.name == name), None)
            if path is None:
                raise NotFound(f"no token is named {shown(name)}")
            path.unlink()

    @contextmanager
    def _changing_tokens(self) -> Iterator[None]:
        folder = os.open(self._tokens, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
            os.fsync(folder)
        finally:
            os.close(folder)

    def _write(self, path: Path, content: bytes) -> None:
        """In one step, and for the owner alone."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)
