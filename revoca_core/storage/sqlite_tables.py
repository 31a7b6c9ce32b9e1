"""The tables of a folder vault, in its SQLite file.

An index may be damaged or forged, so it only hints where a row lies. The table says who is enrolled.
"""

from __future__ import annotations

import contextlib
import logging
import math
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from revoca_core.errors import TamperedError, UnavailableError
from revoca_core.storage import change_log, sqlite_ledger, sqlite_schema
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.sqlite_connection import connect, empty_wal, leave_wal_mode
from revoca_core.storage.sqlite_schema import LIVE

log = logging.getLogger("revoca")

LEDGER = "ledger.sqlite"  # beside the tables' file

_COLUMNS = "subject, nonce, template, seal"
_LIVE_ROWS = f"FROM templates NOT INDEXED WHERE {LIVE}"
# Enough of a row to find a copy of it by.
_FRAGMENTS = "substr(CAST(nonce AS BLOB), 1, 16), substr(CAST(template AS BLOB), -16)"
_MOST_ROWS_TO_SEARCH_FOR = 50  # for more, rewriting the file is quicker


class SqliteTables:
    """The tables, inside one transaction. Of several rows under one name, the last counts."""

    def __init__(self, connection: sqlite3.Connection, path: Path, *, write: bool, has_room: bool) -> None:
        self._connection, self._path, self._write, self._has_room = connection, path, write, has_room
        self.erased: list[tuple[bytes, ...]] = []  # fragments of each row that was removed or replaced

    @cached_property
    def ledger(self) -> Ledger:
        path = self._path.with_name(LEDGER)
        return sqlite_ledger.attach(self._connection, path, write=self._write, has_room=self._has_room)

    def value(self, name: str) -> bytes | None:
        found = self._query("SELECT value FROM run NOT INDEXED WHERE name = ?", name)
        return found[-1][0] if found else None

    def set_value(self, name: str, value: bytes) -> None:
        update = "UPDATE run NOT INDEXED SET value = ? WHERE name = ?"
        if not self._connection.execute(update, (value, name)).rowcount:
            self._query("INSERT INTO run VALUES (?, ?)", name, value)

    def version(self) -> bytes:
        return change_log.version(self._log())

    def changes(self, since: bytes) -> dict[int, tuple[Any, ...] | None] | None:
        if (places := change_log.places_since(self._log(), since)) is None:
            return None
        query = f"SELECT {_COLUMNS} {_LIVE_ROWS} AND rowid = ?"
        return {place: next(iter(self._query(query, place)), None) for place in places}

    def rows_after(self, place: int | None, count: int) -> dict[int, tuple[Any, ...]]:
        query = f"SELECT rowid, {_COLUMNS} {_LIVE_ROWS} AND rowid > ? ORDER BY rowid LIMIT ?"
        return {row[0]: row[1:] for row in self._query(query, -math.inf if place is None else place, count)}

    def subjects(self) -> list[str]:
        """The names, in order of enrolment."""
        return list(dict.fromkeys(name for (name,) in self._query(f"SELECT subject {_LIVE_ROWS}")))

    def rows(self, subject: str | None = None) -> Iterator[tuple[Any, ...]]:
        """(subject, nonce, template, seal) of one subject, or of all."""
        query = f"SELECT {_COLUMNS} {_LIVE_ROWS}"
        if subject is None:
            return iter({row[0]: row for row in self._query(query)}.values())
        found = self.indexed_row(subject)
        return iter([found] if found else self._query(f"{query} AND subject = ?", subject)[-1:])

    def indexed_row(self, subject: str) -> tuple[Any, ...] | None:
        with contextlib.suppress(sqlite3.DatabaseError):  # the index may be past reading
            # Without an index, the + makes it read the whole table, and so fail wherever that is damaged.
            hint = f"SELECT max(+rowid) FROM templates WHERE {LIVE} AND subject = ?1"
            query = f"SELECT {_COLUMNS} {_LIVE_ROWS} AND subject = ?1 AND rowid = ({hint})"
            return next(iter(self._query(query, subject)), None)
        return None

    # When SQLite moves rows between pages it leaves copies that even secure_delete misses. So rows are only
    # appended, overwritten in place at the same size, or all dropped at once.

    def put(self, rows: Iterable[tuple[Any, ...]]) -> None:
        """Adds rows, or overwrites those of the same subjects, which must be of the same size."""
        new = {row[0]: row for row in rows}
        places = self._erase(new)
        self._connection.executemany(
            "INSERT INTO templates (rowid, subject, nonce, template, seal) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (rowid) DO UPDATE SET subject = excluded.subject, nonce = excluded.nonce,"
            " template = excluded.template, seal = excluded.seal",
            ((places.get(subject), *row) for subject, row in new.items()),
        )
        added = self._query("SELECT rowid FROM templates ORDER BY rowid DESC LIMIT ?", len(new) - len(places))
        self._record([*places.values(), *(place for (place,) in reversed(added))])

    def remove(self, subjects: Iterable[str]) -> None:
        self._record(list(self._erase(set(subjects)).values()))

    def remove_superseded(self) -> None:
        """Leaves one row under each name."""
        found = self._query(f"SELECT subject, rowid {_LIVE_ROWS}")
        last = dict(found)
        self._zero(place for subject, place in found if place != last[subject])
        self._record(None)

    def abandon_indexes(self) -> None:
        """Names are then found by reading the whole table, until a write has room to rebuild the index."""
        sqlite_schema.abandon_indexes(self._connection)

    def clear(self) -> None:
        """Removes everybody, and frees the places of rows that were removed before."""
        self.erased += self._query(f"SELECT {_FRAGMENTS} {_LIVE_ROWS}")
        self._query("DELETE FROM templates")
        self._record(None)

    def _log(self) -> bytes:
        return kept if isinstance(kept := self.value(change_log.NAME), bytes) else b""

    def _record(self, places: list[int] | None) -> None:
        """None stands for any place, and makes the log as short as it can be."""
        self.set_value(change_log.NAME, change_log.extended(self._log(), places if self._has_room else None))

    def _erase(self, subjects: Collection[str]) -> dict[str, int]:
        """Zeroes every row of these subjects, and returns where each one's last row lay."""
        found = self._places(subjects)
        self._zero(place for _, place in found)
        if found and self._places(subjects):  # in a damaged table, a row's number may not lead to it
            raise TamperedError(str(self._path))
        return dict(found)

    def _places(self, subjects: Collection[str]) -> list[tuple[str, int]]:
        scan = self._connection.execute(f"SELECT subject, rowid {_LIVE_ROWS}")
        return [row for row in scan if row[0] in subjects]

    def _zero(self, places: Iterable[int]) -> None:
        columns = ("subject", "nonce", "template", "seal")
        zeros = ", ".join(f"{column} = zeroblob(length(CAST({column} AS BLOB)))" for column in columns)
        for place in places:
            self.erased += self._query(f"SELECT {_FRAGMENTS} FROM templates WHERE rowid = ?", place)
            self._query(f"UPDATE templates SET {zeros} WHERE rowid = ?", place)

    def _query(self, statement: str, *values: Any) -> list[Any]:
        # A cursor that is left half read keeps the file locked, even once its connection is closed.
        return self._connection.execute(statement, values).fetchall()


@contextlib.contextmanager
def transaction(
    path: Path, *, write: bool = False, create: bool = False, journal: bool = True
) -> Iterator[SqliteTables]:
    """Commits if the block ends well. While any transaction is open, no other process commits.

    That holds for readers only with the rollback journal, to which a `write` returns the file when it can.
    A `write` also mends damaged indexes first, and leaves no copy of a row that it erases.
    Without `journal` it needs no room on the disk, but is not atomic in a crash.
    """
    with connect(path, create=create, journal=journal) as db:
        if write:
            leave_wal_mode(db)
            if sqlite_schema.needs_mending(db):
                _mend(db, path, journal)
        with _begin(db, path, write=write, create=create, has_room=journal) as tables:
            yield tables
        if tables.erased and not _remove_copies(db, tables.erased, journal):
            log.warning("%s: too little room to clear its unused space of any copies of old templates.", path)
        if tables.erased and not empty_wal(db):
            raise UnavailableError(
                f"{path}: the change is in force, but old templates stay on the disk while another program "
                "reads the file in WAL mode; close that program"
            )


@contextlib.contextmanager
def _begin(
    db: sqlite3.Connection, path: Path, *, write: bool, create: bool = False, has_room: bool = True
) -> Iterator[SqliteTables]:
    with db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        if create:
            sqlite_schema.create_if_empty(db)
        sqlite_schema.require_tables(db, path)
        yield SqliteTables(db, path, write=write, has_room=has_room)


def _mend(db: sqlite3.Connection, path: Path, journal: bool) -> None:
    # Committed alone: if the table cannot be read through, nobody can be revoked, so nobody must be found.
    with _begin(db, path, write=True) as tables:
        tables.abandon_indexes()
    with _begin(db, path, write=True) as tables:
        tables.remove_superseded()
    with contextlib.suppress(sqlite3.DatabaseError):  # a revocation must go on without the index
        if journal:
            sqlite_schema.rebuild(db)
            empty_wal(db)
            log.warning("%s: its indexes were damaged or changed, and have been rebuilt.", path)
            return
    log.warning("%s: its indexes could not be rebuilt, so it is slower; check the free space.", path)


def _remove_copies(db: sqlite3.Connection, erased: list[tuple[bytes, ...]], journal: bool) -> bool:
    """Whether none is left. Another program leaves copies of rows in unused space, even by a VACUUM."""
    with contextlib.suppress(sqlite3.DatabaseError, MemoryError):
        if len(erased) <= _MOST_ROWS_TO_SEARCH_FOR and hasattr(db, "serialize"):
            image = db.serialize()
            if not any(any(fragment or ()) and fragment in image for row in erased for fragment in row):
                return True
        if journal:  # without one, a crash would cost everybody's templates
            db.execute("VACUUM")
            return True
    return False
