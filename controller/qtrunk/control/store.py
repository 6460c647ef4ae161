"""The desired state: nodes, links, and links that nodes have yet to forget."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from qtrunk.control.database import LateFlush, transaction
from qtrunk.control.model import LinkSettings


@dataclass(frozen=True)
class DesiredLink:
    id: str
    nodes: tuple[str, str]
    settings: LinkSettings
    zeroized: bool = False


class Store:
    """Answers from memory. A change is committed before it shows there."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._late_flush = LateFlush(database)
        self.nodes: dict[str, str] = dict(database.execute("SELECT name, address FROM nodes"))
        self.links = {
            link_id: DesiredLink(
                link_id, (first, second), LinkSettings.model_validate_json(settings), bool(zeroized)
            )
            for link_id, first, second, settings, zeroized in database.execute(
                "SELECT id, first_node, second_node, settings, zeroized FROM links"
            )
        }
        self.removals: set[tuple[str, str]] = set(
            database.execute("SELECT link, node FROM removals")
        )

    def put_node(self, name: str, address: str) -> None:
        with self._transaction() as database:
            database.execute(
                "INSERT INTO nodes VALUES (?, ?) "
                "ON CONFLICT DO UPDATE SET address = excluded.address",
                (name, address),
            )
        self.nodes[name] = address

    def remove_node(self, name: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM nodes WHERE name = ?", (name,))
        del self.nodes[name]
        self.removals = {removal for removal in self.removals if removal[1] != name}

    def put_link(self, link: DesiredLink, *, flush_later: bool = False) -> None:
        removals = [(link.id, node) for node in link.nodes]
        with self._transaction(flush_later) as database:
            database.execute(
                "INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?, ?)",
                (link.id, *link.nodes, link.settings.model_dump_json(), link.zeroized),
            )
            database.executemany("DELETE FROM removals WHERE link = ? AND node = ?", removals)
        self.links[link.id] = link
        self.removals.difference_update(removals)

    def remove_link(self, link_id: str, nodes: Iterable[str]) -> None:
        """Drops the link, and notes that these nodes must be told."""
        removals = [(link_id, node) for node in nodes]
        with self._transaction() as database:
            database.execute("DELETE FROM links WHERE id = ?", (link_id,))
            database.executemany("INSERT OR IGNORE INTO removals VALUES (?, ?)", removals)
        self.links.pop(link_id, None)
        self.removals.update(removals)

    def confirm_removal(self, link_id: str, node: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM removals WHERE link = ? AND node = ?", (link_id, node))
        self.removals.discard((link_id, node))

    @contextmanager
    def _transaction(self, flush_later: bool = False) -> Iterator[sqlite3.Connection]:
        flush = self._late_flush.commits() if flush_later else nullcontext()
        with flush, transaction(self._database) as database:
            yield database
