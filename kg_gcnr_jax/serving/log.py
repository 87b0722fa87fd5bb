"""The event log: one SQLite file, which holds all that a server has acknowledged.

A removal deletes its id's rows and leaves a salted hash, by which a run that still has the id is
made to forget it. So replaying is: the removals first, and then the rows in their order.
"""

import contextlib
import hashlib
import json
import os
import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import filelock

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import atomic_path
from kg_gcnr_jax.serving.events import DESCRIPTIONS, Changes, Event

NAME, VERSION = "events.sqlite", 1
BUSY_SECONDS = 30  # For a reader, such as `train`, to finish.
_SCHEMA = f"""
BEGIN;
CREATE TABLE about (salt BLOB, writes INTEGER);
CREATE TABLE events (write INTEGER, role TEXT, fields TEXT, row TEXT, user TEXT, item TEXT);
CREATE TABLE removals (write INTEGER, kind TEXT, digest BLOB, PRIMARY KEY (kind, digest));
CREATE INDEX by_user ON events (user, item);
CREATE INDEX by_item ON events (item);
PRAGMA user_version = {VERSION};
"""


class Unwritable(Exception):
    """The log cannot take events now. The message is for a client, and so names no path."""


class Backlog(NamedTuple):
    """The part of a log that follows some write."""

    events: list[Event]
    removals: dict[str, set[bytes]]  # By `user` and `item`.
    salt: bytes
    writes: int  # The number of the last.

    def removed(self, kind: str, ids: Iterable[str]) -> list[str]:
        digests = self.removals.get(kind)
        return [id_ for id_ in ids if _digest(self.salt, id_) in digests] if digests else []


def log_of(run: str | os.PathLike[str]) -> Path:
    """In the run's folder; but beside a link, since that will lead to other folders."""
    run = Path(run).absolute()
    return run.with_name(f"{run.name}.{NAME}") if run.is_symlink() else run / NAME


def read_log(place: str | os.PathLike[str]) -> Backlog:
    """From a log, or the run that has it. A server may be writing to it."""
    path = log_of(place) if Path(place).is_dir() else Path(place)
    if not path.is_file():
        raise InputError(
            f"There is no event log {path}.\nName the run that was served, or its log."
        )
    with _reading_of(path), contextlib.closing(_connect(path)) as database:
        return _backlog(database, 0)


class EventLog:
    """For the one server that writes it. It is opened when first used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database: sqlite3.Connection | None = None
        self._file: os.stat_result | None = None
        self._claim: filelock.BaseFileLock | None = None
        self._lock = threading.Lock()

    def since(self, write: int) -> Backlog:
        with self._lock, _reading_of(self.path):
            # A full disk leaves a new log empty.
            if self._database is None and not (self.path.exists() and self.path.stat().st_size):
                return Backlog([], {}, b"", 0)
            return _backlog(self._database or self._opened(), write)

    def without_repeats(self, changes: Changes) -> Changes:
        """Without the interactions that only say again what the log last heard of their pair."""
        last = "SELECT row FROM events WHERE user = ? AND item = ? ORDER BY rowid DESC LIMIT 1"
        with self._writing() as database:
            said = (e for e in changes.events if e.table == "interactions")
            repeats = {(e.user, e.item): True for e in said}
            for event in changes.events:
                if repeats.get(pair := (event.user, event.item)):
                    repeats[pair] = database.execute(last, pair).fetchone() == (_json(event.row),)
        return changes._replace(events=[e for e in changes.events if not repeats.get(e[2:])])

    def append(self, changes: Changes) -> None:
        """All of them are on the disk when it returns, or none."""
        with self._writing() as database, database:
            database.execute("UPDATE about SET writes = writes + 1")
            salt, write = database.execute("SELECT salt, writes FROM about").fetchone()
            _add_events(database, write, changes.events)
            for kind, ids in changes.removed.items():
                database.executemany(f"DELETE FROM events WHERE {kind} = ?", zip(filter(None, ids)))
                marks = [(write, kind, _digest(salt, id_)) for id_ in ids]
                database.executemany("REPLACE INTO removals VALUES (?, ?, ?)", marks)

    def keep_in_place(self) -> None:
        """Opens the log, or puts it back if its folder was replaced."""
        with self._writing():
            pass

    def close(self) -> None:
        if self._database:
            self._database.close()
        if self._claim:
            self._claim.release()
        self._database = self._claim = None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self._database and not self._is_in_place():
                    self._put_back(self._database)
                yield self._database or self._opened()
            except (OSError, sqlite3.Error) as error:
                cause = getattr(error, "strerror", None) or error
                raise Unwritable(f"The event log cannot be written: {cause}.") from error

    def _opened(self) -> sqlite3.Connection:
        self.close()
        self.path.parent.stat()  # The lock would make a missing folder.
        self._claim = filelock.FileLock(f"{self.path}.lock", timeout=0, thread_local=False)
        try:
            self._claim.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another server writes {self.path}.\nStop it, or name another log with --events."
            ) from None
        self.path.touch(0o600)
        self._database, self._file = _connect(self.path, may_create=True), self.path.stat()
        return self._database

    def _is_in_place(self) -> bool:
        try:
            return self._file is not None and os.path.samestat(self._file, self.path.stat())
        except FileNotFoundError:
            return False

    def _put_back(self, database: sqlite3.Connection) -> None:
        """The open file is still whole. Any other log that came with the folder is set aside."""
        if self.path.exists():
            self.path.rename(f"{self.path}.{secrets.token_hex(4)}.replaced")
        try:
            with atomic_path(self.path) as new, contextlib.closing(sqlite3.connect(new)) as copy:
                new.chmod(0o600)
                database.backup(copy)
        except InputError as error:
            raise error.__cause__ or error from None
        self._opened()


def _connect(path: Path, may_create: bool = False) -> sqlite3.Connection:
    database = sqlite3.connect(path, BUSY_SECONDS, check_same_thread=False)
    # No write-ahead log: it would keep a removed user's rows in a second file.
    for setting in ("journal_mode = TRUNCATE", "synchronous = FULL", "secure_delete = ON"):
        database.execute(f"PRAGMA {setting}")
    if may_create and not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        with database:
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO about VALUES (?, 0)", [secrets.token_bytes(16)])
    if database.execute("PRAGMA user_version").fetchone() != (VERSION,):
        database.close()
        raise sqlite3.DatabaseError("it is no event log of this version")
    return database


@contextlib.contextmanager
def _reading_of(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Cannot use the event log {path}: {error}.\nName another with --events."
        ) from error


def _backlog(database: sqlite3.Connection, write: int) -> Backlog:
    rows = "SELECT role, row, user, item FROM events WHERE write > ? ORDER BY rowid"
    marks = "SELECT digest FROM removals WHERE kind = ? AND write > ?"
    with database:
        database.execute("BEGIN")
        stored = database.execute(rows, [write]).fetchall()
        removals = {
            kind: {digest for (digest,) in database.execute(marks, (kind, write))}
            for kind in ("user", "item")
        }
        about = database.execute("SELECT salt, writes FROM about").fetchone()
    events = [Event(table, json.loads(row), user, item) for table, row, user, item in stored]
    return Backlog(events, removals, *about)


def _add_events(database: sqlite3.Connection, write: int, events: list[Event]) -> None:
    replaced = [(e.table, _json(sorted(e.row)), *e[2:]) for e in events if e.table in DESCRIPTIONS]
    database.executemany(
        "DELETE FROM events WHERE role = ? AND fields = ? AND user = ? AND item = ?", replaced
    )
    rows = [(write, e.table, _json(sorted(e.row)), _json(e.row), e.user, e.item) for e in events]
    database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _digest(salt: bytes, id_: str) -> bytes:
    return hashlib.blake2b(id_.encode(), key=salt, digest_size=16).digest()
