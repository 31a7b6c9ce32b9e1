"""The vault's SQLite file. It stores bytes; `revoca_core.store` seals and checks them."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from revoca_core.errors import RevocaError, TamperedError

_SECONDS_TO_WAIT = 120  # for other processes' transactions
_LIVE = "typeof(subject) = 'text'"  # a revoked row keeps its place, with zero bytes in every column
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS run (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS templates"
    " (subject TEXT NOT NULL, nonce BLOB NOT NULL, template BLOB NOT NULL, seal BLOB NOT NULL)",
    f"CREATE UNIQUE INDEX IF NOT EXISTS subjects ON templates (subject) WHERE {_LIVE}",
)


class Vault:
    """The tables, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def value(self, name: str) -> bytes | None:
        found = self._connection.execute("SELECT value FROM run WHERE name = ?", (name,)).fetchone()
        return found[0] if found else None

    def set_value(self, name: str, value: bytes) -> None:
        self._connection.execute("INSERT OR REPLACE INTO run VALUES (?, ?)", (name, value))

    def subjects(self) -> list[str]:
        """The names, in order of enrolment."""
        names = self._connection.execute(f"SELECT subject FROM templates WHERE {_LIVE} ORDER BY rowid")
        return [name for (name,) in names]

    def rows(self, subject: str | None = None) -> Iterator[tuple[Any, ...]]:
        """(subject, nonce, template, seal) of one subject, or of all."""
        query = f"SELECT subject, nonce, template, seal FROM templates WHERE {_LIVE}"
        if subject is None:
            return self._connection.execute(f"{query} ORDER BY rowid")
        return self._connection.execute(f"{query} AND subject = ?", (subject,))

    def has(self, subject: str) -> bool:
        return next(self.rows(subject), None) is not None

    def require(self, subject: str) -> None:
        """Refuses a name that is not enrolled, and suggests the nearest that is."""
        if not self.has(subject):
            from difflib import get_close_matches

            near = get_close_matches(subject, self.subjects(), 1)
            hint = f"did you mean {near[0]!r}?" if near else "`revoca list` shows who is"
            raise RevocaError(f"{subject!r} is not enrolled; {hint}")

    def admit(self, subject: str, replace: bool) -> None:
        """Refuses to enrol a name again unless that is meant."""
        if self.has(subject) and not replace:
            raise RevocaError(f"{subject!r} is enrolled already; add --replace to re-issue the template")

    # When SQLite moves rows between pages it leaves copies that even secure_delete misses. So rows are only
    # appended, overwritten in place at the same size, or all dropped at once.

    def put(self, rows: Iterable[tuple[Any, ...]]) -> None:
        """Adds rows, or overwrites those of the same subjects, which must be of the same size."""
        self._connection.executemany(
            f"INSERT INTO templates VALUES (?, ?, ?, ?) ON CONFLICT (subject) WHERE {_LIVE} DO UPDATE"
            " SET nonce = excluded.nonce, template = excluded.template, seal = excluded.seal",
            rows,
        )

    def remove(self, subjects: Iterable[str]) -> None:
        # OR ABORT overrules a constraint that somebody has added to make the change be skipped.
        self._connection.executemany(
            "UPDATE OR ABORT templates SET subject = zeroblob(length(CAST(subject AS BLOB))),"
            " nonce = zeroblob(length(nonce)), template = zeroblob(length(template)),"
            f" seal = zeroblob(length(seal)) WHERE {_LIVE} AND subject = ?",
            ((subject,) for subject in subjects),
        )

    def clear(self) -> None:
        """Removes everybody, and frees the places of rows that were removed before."""
        self._connection.execute("DELETE FROM templates")


@contextlib.contextmanager
def transaction(path: Path, *, write: bool = False, create: bool = False) -> Iterator[Vault]:
    """Commits if the block ends well. While any transaction is open, no other process commits.

    The rollback journal is used, not a write-ahead log, which would keep revoked templates in a file.
    """
    address = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with contextlib.closing(
            sqlite3.connect(address, _SECONDS_TO_WAIT, uri=True, isolation_level=None)
        ) as db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute("PRAGMA trusted_schema = OFF")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            for statement in _SCHEMA if create else ():
                db.execute(statement)
            if db.execute("SELECT 1 FROM sqlite_master WHERE type IN ('trigger', 'view')").fetchone():
                raise TamperedError(str(path))  # a trigger could keep a row from being revoked
            vault = Vault(db)
            yield vault
            if db.total_changes:  # tells processes that have the run open to read it again
                vault.set_value("revision", os.urandom(16))
            db.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise RevocaError(
            f"{path}: {error}; nothing was changed. Check the file, its disk and its rights"
        ) from None
    except sqlite3.DatabaseError:
        raise TamperedError(str(path)) from None
