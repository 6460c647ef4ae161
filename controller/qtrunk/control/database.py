"""Opens the controller's SQLite file and brings it to the present format."""

import os
import sqlite3
from pathlib import Path

from qtrunk.errors import QtrunkError

APPLICATION_ID = int.from_bytes(b"QTRK")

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
        for step in MIGRATIONS[version:]:
            for statement in step:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
