"""The journal: every event, and what became of it at each output. It is SQLite, format 1."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from beckon.events import Event
from beckon.venue.values import spelling
from beckon_backend.errors import InputError

_APPLICATION_ID, _FORMAT = 0x4265636B, 1
_TABLES = f"""
BEGIN;
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL, camera TEXT NOT NULL, zone TEXT, gesture TEXT NOT NULL, json TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (at);
CREATE TABLE deliveries (
    event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    output TEXT NOT NULL, fate TEXT NOT NULL, PRIMARY KEY (event, output)
) WITHOUT ROWID;
CREATE INDEX waiting ON deliveries (output, event) WHERE fate = 'waiting';
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
_PRUNED_AT_ONCE = 2000
"""So that a new event never waits long for the lock."""


class Fate(StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    EXPIRED = "expired"
    REFUSED = "refused"


class Record(NamedTuple):
    event: Event
    fates: dict[str, str]


class Query(NamedTuple):
    """Times are seconds since the epoch. Names match in any letter case."""

    since_s: float | None = None
    until_s: float | None = None
    camera: Collection[str] = ()
    zone: Collection[str] = ()
    gesture: Collection[str] = ()
    undelivered: bool = False
    last: int | None = None


class Journal:
    """Any thread may use it. Each change is on the disk before its method returns."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        with _blaming(path):
            self._database = sqlite3.connect(path, check_same_thread=False)
            if not self._database.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._database.executescript(_TABLES)
            _check_format(self._database, path)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
            )

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def add(self, event: Event, outputs: Collection[str]) -> int:
        """Returns its number."""
        assert event.at
        row = event.at.timestamp(), event.camera, event.zone, event.gesture, event.to_json()
        with self._changing() as database:
            number = database.execute("INSERT INTO events VALUES (NULL,?,?,?,?,?)", row).lastrowid
            rows = [(number, output, Fate.WAITING) for output in outputs]
            database.executemany("INSERT INTO deliveries VALUES (?,?,?)", rows)
        return number or 0

    def settle(self, numbers: Collection[int], output: str, fate: Fate) -> None:
        with self._changing() as database:
            database.executemany(
                "UPDATE deliveries SET fate = ? WHERE event = ? AND output = ?",
                [(fate, number, output) for number in numbers],
            )

    def waiting(self, output: str) -> list[tuple[int, Event]]:
        with self._changing() as database:
            rows = database.execute(
                "SELECT number, json FROM deliveries JOIN events ON event = number"
                " WHERE output = ? AND fate = 'waiting' ORDER BY event",
                (output,),
            ).fetchall()
        return [(number, Event.model_validate_json(text)) for number, text in rows]

    def prune(self, retention_s: float, max_events: int) -> None:
        while True:
            with self._changing() as database:
                pruned = database.execute(
                    "DELETE FROM events WHERE number IN (SELECT number FROM events WHERE at < ?"
                    " UNION ALL SELECT number FROM events"
                    " WHERE number <= (SELECT max(number) FROM events) - ? LIMIT ?)",
                    (time.time() - retention_s, max_events, _PRUNED_AT_ONCE),
                ).rowcount
            if not pruned:
                return

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _blaming(self.path), self._database:
            yield self._database


def records(path: Path, query: Query) -> Iterator[Record]:
    """Oldest first. A gateway may be writing meanwhile."""
    if not path.is_file():
        is_sharded = path.with_stem(f"{path.stem}-0").exists()
        cure = "give --shard" if is_sharded else "`beckon watch` begins one"
        raise InputError(f"{path}: no such journal; {cure}")
    conditions, values = ["1"], list[object]()
    for condition, bound in (("at >= ?", query.since_s), ("at < ?", query.until_s)):
        if bound is not None:
            conditions.append(condition)
            values.append(bound)
    for column in ("camera", "zone", "gesture"):
        if names := getattr(query, column):
            conditions.append(f"spelling({column}) IN ({','.join('?' * len(names))})")
            values += map(spelling, names)
    if query.undelivered:
        conditions.append("number IN (SELECT event FROM deliveries WHERE fate != 'delivered')")
    chosen = f"SELECT number, json FROM events WHERE {' AND '.join(conditions)}"
    if query.last is not None:
        chosen = f"SELECT * FROM ({chosen} ORDER BY number DESC LIMIT {query.last:d})"
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with _blaming(path), closing(sqlite3.connect(uri, uri=True)) as database:
        _check_format(database, path)
        database.create_function("spelling", 1, lambda name: name and spelling(name))
        for number, text in database.execute(f"{chosen} ORDER BY number", values):
            fates = database.execute(
                "SELECT output, fate FROM deliveries WHERE event = ?", [number]
            )
            yield Record(Event.model_validate_json(text), dict(fates))


def is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise InputError(f"{path}: is some other program's database, not a journal")
    if (found := database.execute("PRAGMA user_version").fetchone()[0]) != _FORMAT:
        raise InputError(f"{path}: is a journal of format {found}, which needs a newer Beckon")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from error
