"""The ledger of a folder vault. It has a file of its own, so that attempts lock no templates."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from revoca_core.storage.ledger import ChangedLedgerError, Ledger
from revoca_core.storage.sqlite_connection import address_of, connect, explaining_errors, leave_wal_mode
from revoca_core.storage.sqlite_schema import STATISTICS

_TABLES = {
    "revoca_entries": "(kind TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, name)) WITHOUT ROWID",
    "revoca_events": "(number INTEGER PRIMARY KEY, value BLOB NOT NULL)",
    "reserve": "(room BLOB)",
}
_RESERVED_BYTES = 65_536  # given up when the disk is full, to put revocations on record


@contextlib.contextmanager
def transaction(path: Path, *, write: bool) -> Iterator[Ledger]:
    """A transaction on the ledger alone. One that has not been written yet reads as empty."""
    with connect(path if write or _is_written(path) else None, create=write) as db:
        if write:
            leave_wal_mode(db)
        with db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Ledger(_Statements(db, "main", path))


def attach(db: sqlite3.Connection, path: Path, *, write: bool, has_room: bool) -> Ledger:
    """Draws the ledger into the transaction that is open, so that both files commit as one."""
    with explaining_errors(path):
        db.execute("ATTACH ? AS ledger", [address_of(path if write or _is_written(path) else None, write)])
        # Spilling would lock the ledger before the tables, while a reader of both locks them the other way.
        db.execute(f"PRAGMA ledger.cache_spill = {2**31 - 1}")
        if not has_room:
            db.execute("PRAGMA ledger.journal_mode = MEMORY").fetchall()
        if write:  # waits for other writers, which a transaction no longer does once it has read
            db.execute("PRAGMA ledger.user_version = 0")
    statements = _Statements(db, "ledger", path)
    if write and not has_room:
        statements.query("DELETE FROM reserve")
    elif write and not statements.query("SELECT 1 FROM reserve"):
        statements.query("INSERT INTO reserve VALUES (zeroblob(?))", _RESERVED_BYTES)
    return Ledger(statements)


class _Statements:
    """Refuses a schema that was changed, as the vault's tables do."""

    def __init__(self, db: sqlite3.Connection, schema: str, path: Path) -> None:
        self._db, self._path = db, path
        found = {sql for (sql,) in self.query(f"SELECT sql FROM {schema}.sqlite_master")} - {*STATISTICS}
        if not found:
            for name, columns in _TABLES.items():
                self.query(f"CREATE TABLE {schema}.{name} {columns}")
        elif found != {f"CREATE TABLE {name} {columns}" for name, columns in _TABLES.items()}:
            raise ChangedLedgerError(f"{path}: a definition")

    def query(self, statement: str, *values: Any) -> list[Any]:
        with explaining_errors(self._path):
            return self._db.execute(statement, values).fetchall()

    def repeat(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        with explaining_errors(self._path):
            self._db.executemany(statement, rows)


def _is_written(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
