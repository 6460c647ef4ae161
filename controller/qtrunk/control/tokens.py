"""Named access tokens. Only their hashes are stored."""

import hashlib
import os
import secrets
import sqlite3
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal

from qtrunk.control.database import transaction
from qtrunk.control.problems import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from qtrunk.validation import check_name, shown


class Role(StrEnum):
    READ_ONLY = "read-only"
    OPERATOR = "operator"


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    digest: bytes = field(repr=False)
    face: str = ""
    host: str = ""
    """The address that the call came from."""
    session: int | None = None
    """The NETCONF session, if the call came in one."""

    def require_operator(self) -> None:
        if self.role is not Role.OPERATOR:
            raise Forbidden(f"the token {self.name} is read-only")


def _digest(token: str) -> bytes:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).digest()


class Tokens:
    """Reads the database on every call, so that another process's revocation holds at once."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def create(self, name: str, role: Role) -> str:
        try:
            check_name(name)
        except ValueError as error:
            raise Invalid(f"a token's name {error}") from None
        token = f"qt_{secrets.token_urlsafe(32)}"
        with transaction(self._database) as database:
            if self.named(name):
                raise Conflict(f"a token named {name} exists; revoke it first")
            created = self._note("token.created", name, role)
            row = (name, role, _digest(token), created)
            database.execute("INSERT INTO tokens VALUES (?, ?, ?, ?)", row)
        return token

    def revoke(self, name: str) -> None:
        with transaction(self._database) as database:
            if (holder := self.named(name)) is None:
                raise NotFound(f"no token is named {shown(name)}")
            self._note("token.revoked", name, holder.role)
            database.execute("DELETE FROM tokens WHERE name = ?", (name,))

    def _note(self, action: str, name: str, role: Role) -> str:
        """Leaves word for the audit log, and returns the time."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        row = (now, f"uid {os.getuid()}", action, name, role)
        self._database.execute("INSERT INTO token_changes VALUES (NULL, ?, ?, ?, ?, ?)", row)
        return now

    def changes_after(self, sequence: int) -> list[dict[str, Any]]:
        query = "SELECT * FROM token_changes WHERE sequence > ? ORDER BY sequence"
        rows = self._database.execute(query, (sequence,))
        columns = [column[0] for column in rows.description]
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def forget_changes(self, up_to: int) -> None:
        with transaction(self._database) as database:
            database.execute("DELETE FROM token_changes WHERE sequence <= ?", (up_to,))

    def describe(self) -> list[tuple[str, str, str]]:
        """Each token's name, role and time of creation."""
        return self._database.execute(
            "SELECT name, role, created FROM tokens ORDER BY 1"
        ).fetchall()

    def authenticate(self, authorization: str | None) -> Caller:
        """The holder of the token in the value of an Authorization header."""
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("send the header Authorization: Bearer TOKEN")
        caller = self._find("sha256", _digest(token.strip()))
        if caller is None:
            raise Unauthenticated("the token is unknown or revoked")
        return caller

    def named(self, name: str) -> Caller | None:
        """For a caller who has proved this name in another way."""
        return self._find("name", name)

    def hashed(self, digest: bytes) -> Caller | None:
        """For pages that hold and change nothing, where a token's hash is proof enough."""
        return self._find("sha256", digest)

    def is_valid(self, caller: Caller) -> bool:
        """Whether a caller of a long-lived stream or session still holds the token."""
        return self._find("sha256", caller.digest) is not None

    def _find(self, column: Literal["name", "sha256"], value: str | bytes) -> Caller | None:
        query = f"SELECT name, role, sha256 FROM tokens WHERE {column} = ?"
        row = self._database.execute(query, (value,)).fetchone()
        return None if row is None else Caller(row[0], Role(row[1]), row[2])
