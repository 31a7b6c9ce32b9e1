"""The vault that is a PostgreSQL database. Readers see a snapshot, and writers take turns by a lock."""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from psycopg import errors

from revoca_core.errors import TamperedError
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.postgres import schema
from revoca_core.storage.postgres.connections import TIME_LIMITS, Connections, Session
from revoca_core.storage.postgres.tables import PostgresTables
from revoca_core.storage.vault import (
    Half,
    NoTablesError,
    Recording,
    erase_rows,
    warn_of_unrecorded_revocation,
)

_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
_TRIES_TO_REWRITE, _SECONDS_BETWEEN_TRIES = 10, 2


class PostgresFiles:
    """`session` gives the transaction to work in."""

    def __init__(self, session: Callable[[], contextlib.AbstractContextManager[Session]]) -> None:
        self._session = session

    def read(self, name: str) -> bytes | None:
        return next(iter(self._column("SELECT value FROM revoca_files WHERE name = ?", name)), None)

    def write(self, name: str, data: bytes, *, replace: bool = True) -> None:
        if_there = "UPDATE SET value = excluded.value" if replace else "NOTHING"
        with self._session() as session:
            if not schema.exists(session, *schema.FILES):
                schema.create(session, schema.FILES + schema.HALVES["ledger"])
            statement = f"INSERT INTO revoca_files VALUES (?, ?) ON CONFLICT (name) DO {if_there} RETURNING 1"
            if not session.query(statement, name, data):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), name)

    def names(self, pattern: str) -> list[str]:
        names = self._column("SELECT name FROM revoca_files")
        return [
            name for name in names if fnmatchcase(name, pattern) and name.count("/") == pattern.count("/")
        ]

    def remove(self, name: str) -> None:
        self._column("DELETE FROM revoca_files WHERE name = ?", name)

    def _column(self, statement: str, *values: str) -> list[Any]:
        with self._session() as session:
            found = session.query(statement, *values) if schema.exists(session, *schema.FILES) else []
        return [value for (value,) in found]


class PostgresVault:
    folder = None

    def __init__(self, address: str) -> None:
        self._connections, self._thread = Connections(address), threading.local()
        self.location = self._connections.location

    @property
    def files(self) -> PostgresFiles:
        return PostgresFiles(self._current_session)

    @contextlib.contextmanager
    def transaction(self, *, write: bool = False, create: bool = False) -> Iterator[PostgresTables]:
        outer = getattr(self._thread, "session", None)
        with self._connections.session(f"{_WRITE}; {schema.lock('tables')}" if write else _READ) as session:
            if create:
                schema.create(session, schema.HALVES["tables"])
            if write:
                if not schema.exists(session, "revoca_values"):
                    raise NoTablesError
                schema.require_plain(session, "tables", self.location)
            self._thread.session = session
            try:
                yield PostgresTables(session, partial(self._joined_ledger, session, write))
            except errors.UndefinedTable as error:
                if any(table in str(error) for table in schema.HALVES["tables"]):
                    raise NoTablesError from None
                raise
            finally:
                self._thread.session = outer

    @contextlib.contextmanager
    def ledger(self, *, write: bool = False) -> Iterator[Ledger]:
        with self._connections.session(f"{_WRITE}; {schema.lock('ledger')}" if write else _READ) as session:
            if write:
                schema.require_plain(session, "ledger", self.location)
            yield Ledger(session)

    def revoke(self, subjects: Sequence[str] | None, record: Recording) -> list[str]:
        with contextlib.suppress(TamperedError), self.transaction(write=True) as tables:
            return erase_rows(tables, subjects, record)
        with self.transaction(write=True) as tables:
            names = erase_rows(tables, subjects, None)
        warn_of_unrecorded_revocation(self.location)
        return names

    def compact(self) -> None:
        """The events hold no names. Only a table's owner can rewrite it, and others get a mere warning."""
        with self._connections.session("SET lock_timeout = '500ms'") as session:
            for table in ("revoca_templates", "revoca_entries", "revoca_values", *schema.FILES):
                before = session.query("SELECT pg_relation_filenode(?::regclass)", table)
                _rewrite(session, table)
                if session.query("SELECT pg_relation_filenode(?::regclass)", table) == before:
                    raise errors.InsufficientPrivilege(
                        f"only the owner of {table} can clear its unused space"
                    )

            session.script(TIME_LIMITS)

    @contextlib.contextmanager
    def training_lock(self) -> Iterator[None]:
        with self._connections.session("SET lock_timeout = 0") as session:
            if not session.query(schema.lock("training", "pg_try_advisory_lock"))[0][0]:
                log = logging.getLogger("revoca")
                log.info("Waiting for another process that is training %s", self.location)
                session.script(schema.lock("training", "pg_advisory_lock"), however_long=True)
            yield
            session.script(f"{schema.lock('training', 'pg_advisory_unlock')}; {TIME_LIMITS}")

    def reset(self, half: Half) -> None:
        with self._connections.session(f"{_WRITE}; {schema.lock(half)}") as session:
            schema.drop(session, schema.HALVES[half])
            schema.create(session, schema.HALVES["ledger"])

    def discard(self) -> None:
        with self._connections.session(_WRITE) as session:
            schema.drop(session, schema.EVERY_TABLE)

    def _joined_ledger(self, session: Session, write: bool) -> Ledger:
        if write:
            session.script(schema.lock("ledger"))
            schema.require_plain(session, "ledger", self.location)
        return Ledger(session)

    def _current_session(self) -> contextlib.AbstractContextManager[Session]:
        """A reader must find the files that its snapshot names, even once a writer has removed them."""
        current = getattr(self._thread, "session", None)
        return contextlib.nullcontext(current) if current else self._connections.session(_WRITE)


def _rewrite(session: Session, table: str) -> None:
    """Everybody queues behind a rewrite that waits for a reader such as pg_dump, so it waits only briefly."""
    for _ in range(_TRIES_TO_REWRITE):
        with contextlib.suppress(errors.LockNotAvailable):
            return session.script(f"VACUUM FULL {table}", however_long=True)
        time.sleep(_SECONDS_BETWEEN_TRIES)
    raise errors.LockNotAvailable(f"another program keeps reading {table}")
