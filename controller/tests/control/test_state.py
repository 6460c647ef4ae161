"""What the controller stores and reads: its database, tokens and configuration file."""

import os
import queue
import sqlite3
from contextlib import closing

import pytest

from qtrunk.control import database as database_module
from qtrunk.control.config import load_config
from qtrunk.control.database import MIGRATIONS, open_database
from qtrunk.control.model import LinkSettings
from qtrunk.control.problems import Conflict, StorageFailed, Unauthenticated
from qtrunk.control.store import DesiredLink, Store
from qtrunk.control.tokens import Role, Tokens
from qtrunk.errors import QtrunkError

# A database as the first release writes it. Every later release must open it whole.
FORMAT_1 = """
PRAGMA application_id = 1364480587;
PRAGMA user_version = 1;
CREATE TABLE nodes (name TEXT PRIMARY KEY, address TEXT NOT NULL) STRICT;
CREATE TABLE links (id TEXT PRIMARY KEY, first_node TEXT NOT NULL REFERENCES nodes,
    second_node TEXT NOT NULL REFERENCES nodes, settings TEXT NOT NULL,
    zeroized INTEGER NOT NULL) STRICT;
CREATE TABLE removals (link TEXT NOT NULL, node TEXT NOT NULL REFERENCES nodes ON DELETE CASCADE,
    PRIMARY KEY (link, node)) STRICT;
CREATE TABLE tokens (name TEXT PRIMARY KEY, role TEXT NOT NULL, sha256 BLOB NOT NULL UNIQUE,
    created TEXT NOT NULL) STRICT;
INSERT INTO nodes VALUES ('a', 'a.example:7400'), ('b', '[::1]:7400');
INSERT INTO links VALUES ('a-b', 'a', 'b', '{"cipher": "ascon-aead128", "rekey_interval_s": "auto",
    "rekey_bytes": 5, "min_rekey_interval_s": 0.5, "key_reserve": 0.1, "max_key_age_s": 60.0,
    "continue_without_qkd": true, "min_strength_bits": 128}', 1);
INSERT INTO removals VALUES ('old', 'b');
INSERT INTO tokens VALUES ('noc', 'read-only',
    x'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad', '2027-01-02T00:00:00Z');
"""

CONFIG = """format = 1
state_dir = "state"
[tls]
certificate = "a.pem"
private_key = "a.pem"
ca = "a.pem"
[listen]
rest = "127.0.0.1:8443"
"""


@pytest.fixture
def database(tmp_path):
    with closing(open_database(tmp_path / "controller.db")) as opened:
        yield opened


def written(path, script):
    with closing(sqlite3.connect(path)) as raw:
        raw.executescript(script)
    return path


def test_a_format_1_database_opens_whole(tmp_path):
    with closing(open_database(written(tmp_path / "db", FORMAT_1))) as database:
        store = Store(database)
        assert Tokens(database).authenticate("Bearer abc").role is Role.READ_ONLY
    assert store.nodes == {"a": "a.example:7400", "b": "[::1]:7400"}
    assert store.removals == {("old", "b")}
    settings = LinkSettings(
        cipher="ascon-aead128",
        rekey_interval_s="auto",
        rekey_bytes=5,
        min_rekey_interval_s=0.5,
        key_reserve=0.1,
        max_key_age_s=60,
        continue_without_qkd=True,
        min_strength_bits=128,
    )
    assert store.links == {"a-b": DesiredLink("a-b", ("a", "b"), settings, zeroized=True)}


def test_a_migration_is_made_whole_or_not_at_all(tmp_path, monkeypatch):
    path, add = written(tmp_path / "db", FORMAT_1), "ALTER TABLE nodes ADD COLUMN site TEXT"
    monkeypatch.setattr(database_module, "MIGRATIONS", (*MIGRATIONS, (add, "NOT SQL")))
    with pytest.raises(QtrunkError, match="syntax error"):
        open_database(path)
    monkeypatch.setattr(database_module, "MIGRATIONS", (*MIGRATIONS, (add,)))
    with closing(open_database(path)) as database:
        assert database.execute("SELECT name, site FROM nodes").fetchone() == ("a", None)
        assert database.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS) + 1,)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (FORMAT_1 + "PRAGMA user_version = 99;", "format 99 is from a newer qtrunk"),
        ("CREATE TABLE recipes (name TEXT);", "not a qtrunk controller's database"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_untouched(tmp_path, script, reason):
    path = written(tmp_path / "db", script)
    before = path.read_bytes()
    with pytest.raises(QtrunkError, match=reason):
        open_database(path)
    assert path.read_bytes() == before


def test_the_store_reads_back_what_it_holds(database):
    store = Store(database)
    for name in "abc":
        store.put_node(name, f"{name}:1")
    store.put_link(DesiredLink("one", ("a", "b"), LinkSettings(rekey_bytes=2**53)))
    store.put_link(DesiredLink("two", ("a", "c"), LinkSettings()))
    store.put_node("a", "elsewhere:2")
    store.remove_link("two", "ac")
    store.remove_node("c")
    again = Store(database)
    assert (again.nodes, again.links, again.removals) == (store.nodes, store.links, store.removals)
    assert (list(again.links), again.removals) == (["one"], {("two", "a")})


def test_a_late_flush_comes_and_leaves_other_commits_waiting_for_theirs(database, monkeypatch):
    store, flushed = Store(database), queue.SimpleQueue()
    monkeypatch.setattr(os, "fdatasync", lambda file: flushed.put(os.readlink(f"/dev/fd/{file}")))
    for name in "ab":
        store.put_node(name, f"{name}:1")
    store.put_link(DesiredLink("one", ("a", "b"), LinkSettings()), flush_later=True)
    assert flushed.get(timeout=60).endswith("controller.db-wal")
    assert database.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL


def test_what_cannot_be_written_does_not_show(database):
    store = Store(database)
    database.execute("PRAGMA query_only = ON")
    with pytest.raises(StorageFailed):
        store.put_node("a", "a:1")
    assert store.nodes == {}


def test_a_token_is_stored_hashed_and_ends_with_its_revocation(database, tmp_path):
    tokens = Tokens(database)
    token = tokens.create("noc", Role.OPERATOR)
    caller = tokens.authenticate(f"bearer {token}")
    assert (caller.name, caller.role) == ("noc", Role.OPERATOR)
    assert all(token.encode() not in path.read_bytes() for path in tmp_path.iterdir())
    with pytest.raises(Conflict):
        tokens.create("noc", Role.READ_ONLY)
    tokens.revoke("noc")
    tokens.create("noc", Role.OPERATOR)
    assert not tokens.is_valid(caller)
    with pytest.raises(Unauthenticated):
        tokens.authenticate(f"Bearer {token}")


def test_a_token_change_leaves_word_for_the_audit_log(database):
    tokens = Tokens(database)
    tokens.create("noc", Role.OPERATOR)
    tokens.forget_changes(1)
    tokens.revoke("noc")
    [change] = tokens.changes_after(1)
    assert (change["action"], change["token"]) == ("token.revoked", "noc")


def load(folder, content):
    (folder / "a.pem").touch()
    (folder / "controller.toml").write_bytes(content)
    return load_config(folder / "controller.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = load(tmp_path, CONFIG.encode())
    assert clean.database == tmp_path / "state" / "controller.db"
    assert load(tmp_path, CONFIG.replace("\n", "\r\n").encode("utf-8-sig")) == clean


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("format = 1", "format = 2", "format 2 is from a newer qtrunk"),
        (":8443", "", "listen.rest: must be HOST:PORT"),
        (":8443", ":99999", "listen.rest: must be HOST:PORT"),
        ("rest =", "REST =", "listen.rest: is missing; listen.REST: is not a known field"),
        ('ca = "a.pem"', 'ca = "b.pem"', "tls.ca: there is no file"),
        ("[tls]", "[tls", "not UTF-8 TOML.*line 3"),
    ],
)
def test_a_bad_file_is_refused_by_field(tmp_path, old, new, reason):
    with pytest.raises(QtrunkError, match=reason):
        load(tmp_path, CONFIG.replace(old, new).encode())
