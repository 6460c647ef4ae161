"""Opens the controller's SQLite file and brings it to the present format."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from qtrunk.control.problems import StorageFailed
from qtrunk.errors import QtrunkError

APPLICATION_ID = int.from_bytes(b"QTRK")
# Lets the answer leave first, and gathers a burst of commits into one flush.
_FLUSH_DELAY_S = 0.005

# Step N takes a database from format N to N + 1. A released step never changes.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE nodes (
            name TEXT PRIMARY KEY,
            address TEXT NOT NULL
        ) STRICT""",
        """CREATE TABLE links (
            id TEXT PRIMARY KEY,
            first_node TEXT NOT NULL REFERENCES nodes,
            second_node TEXT NOT NULL REFERENCES nodes,
            settings TEXT NOT NULL,
            zeroized INTEGER NOT NULL
        ) STRICT""",
        """CREATE TABLE removals (
            link TEXT NOT NULL,
            node TEXT NOT NULL REFERENCES nodes ON DELETE CASCADE,
            PRIMARY KEY (link, node)
        ) STRICT""",
        """CREATE TABLE tokens (
            name TEXT PRIMARY KEY,
            role TEXT NOT NULL,
            sha256 BLOB NOT NULL UNIQUE,
            created TEXT NOT NULL
        ) STRICT""",
    ),
    (
        """CREATE TABLE token_changes (
            sequence INTEGER PRIMARY KEY AUTOINCREMENT,
            at TEXT NOT NULL,
            by TEXT NOT NULL,
            action TEXT NOT NULL,
            token TEXT NOT NULL,
            role TEXT NOT NULL
        ) STRICT""",
    ),
)


def open_database(path: Path) -> sqlite3.Connection:
    """A connection on which each statement commits by itself, and is on disk when it returns."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    database = sqlite3.connect(path, isolation_level=None)
    try:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("PRAGMA synchronous = FULL")
        _migrate(database)
        database.execute("PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        database.close()
        raise QtrunkError(f"{path}: {error}") from None
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    try:
        with database:
            database.execute("BEGIN IMMEDIATE")
            yield database
    except sqlite3.Error as error:
        raise StorageFailed(f"the controller cannot write its database: {error}") from None


class LateFlush:
    """For commits that do not wait for the disk, which takes longer than a change of cipher.

    Such a commit outlives the process at once, and a power failure from one flush later.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        _, _, path = database.execute("PRAGMA database_list").fetchone()
        self._log = Path(f"{path}-wal")
        self._due = threading.Event()
        self._flusher = ThreadPoolExecutor(1)

    @contextmanager
    def commits(self) -> Iterator[None]:
        self._database.execute("PRAGMA synchronous = NORMAL")
        try:
            yield
        finally:
            self._database.execute("PRAGMA synchronous = FULL")
        if not self._due.is_set():
            self._due.set()
            self._flusher.submit(self._flush)

    def _flush(self) -> None:
        time.sleep(_FLUSH_DELAY_S)
        self._due.clear()
        # This is the one step that NORMAL leaves out. SQLite holds no lock on this file.
        try:
            with self._log.open("rb") as log:
                os.fdatasync(log.fileno())
        except FileNotFoundError:
            pass  # the database has been closed, which flushes it
        except OSError as error:
            logging.getLogger(__name__).error("cannot flush the database: %s", error)


def _migrate(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        (application,) = database.execute("PRAGMA application_id").fetchone()
        (version,) = database.execute("PRAGMA user_version").fetchone()
        (tables,) = database.execute("SELECT count(*) FROM sqlite_schema").fetchone()
        if tables and application != APPLICATION_ID:
            raise sqlite3.DatabaseError("not a qtrunk controller's database")
        if version > len(MIGRATIONS):
            raise sqlite3.DatabaseError(
                f"format {version} is from a newer qtrunk; this one reads up to {len(MIGRATIONS)}"
            )
        if version == len(MIGRATIONS):
            return  # nothing is written, so this works on a full disk
        for step in MIGRATIONS[version:]:
            for statement in step:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
