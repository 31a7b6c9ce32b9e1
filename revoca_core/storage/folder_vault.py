"""The vault that is a folder: its tables and its ledger are two SQLite files, beside its other files."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from revoca_core.errors import TamperedError, UnavailableError
from revoca_core.storage import sqlite_ledger, sqlite_tables
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.sqlite_connection import NoRoomError, connect, empty_wal
from revoca_core.storage.sqlite_tables import LEDGER, SqliteTables
from revoca_core.storage.vault import (
    Half,
    NoTablesError,
    Recording,
    erase_rows,
    warn_of_unrecorded_revocation,
)
from revoca_core.storage.whole_files import write_new, write_whole

_TABLES = "vault.sqlite"
_LOCK = ".training.lock"


class FolderFiles:
    """Files for their owner alone. A subfolder is there only while it holds something."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, name: str) -> bytes | None:
        path = self._folder / name
        return path.read_bytes() if path.is_file() else None

    def write(self, name: str, data: bytes, *, replace: bool = True) -> None:
        path = self._folder / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (write_whole if replace else write_new)(path, data)

    def names(self, pattern: str) -> list[str]:
        return [path.relative_to(self._folder).as_posix() for path in self._folder.glob(pattern)]

    def remove(self, name: str) -> None:
        path = self._folder / name
        path.unlink(missing_ok=True)
        if path.parent != self._folder:
            with contextlib.suppress(OSError):
                path.parent.rmdir()


class FolderVault:
    def __init__(self, folder: Path) -> None:
        self.location, self.files, self.folder = str(folder), FolderFiles(folder), folder
        self._tables, self._ledger = folder / _TABLES, folder / LEDGER

    def transaction(
        self, *, write: bool = False, create: bool = False, journal: bool = True
    ) -> contextlib.AbstractContextManager[SqliteTables]:
        if not (create or self._tables.exists()):
            raise NoTablesError
        return sqlite_tables.transaction(self._tables, write=write, create=create, journal=journal)

    def ledger(self, *, write: bool = False) -> contextlib.AbstractContextManager[Ledger]:
        return sqlite_ledger.transaction(self._ledger, write=write)

    def revoke(self, subjects: Sequence[str] | None, record: Recording) -> list[str]:
        with contextlib.suppress(NoRoomError):
            return self._revoke(subjects, record, journal=True)
        with contextlib.suppress(NoRoomError):
            return self._revoke(subjects, record, journal=False)
        with self.transaction(write=True, journal=False) as tables:
            tables.abandon_indexes()  # taking a name out of an index can, rarely, make that a page larger
        return self._revoke(subjects, record, journal=False)

    def compact(self) -> None:
        for path in filter(Path.exists, (self._tables, self._ledger)):
            with connect(path) as db:
                db.execute("VACUUM")
                if not empty_wal(db):
                    raise UnavailableError(
                        f"{path}: another program reads it in WAL mode; close that program"
                    )

    @contextlib.contextmanager
    def training_lock(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logging.getLogger("revoca").info("Waiting for another process that is training %s", self.location)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def reset(self, half: Half) -> None:
        name = _TABLES if half == "tables" else LEDGER
        for file in (*self.files.names(f"{name}-*"), name):
            self.files.remove(file)

    def discard(self) -> None:
        for name in (_TABLES, LEDGER, _LOCK):
            self.files.remove(name)
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def _revoke(self, subjects: Sequence[str] | None, record: Recording, *, journal: bool) -> list[str]:
        """A lack of room is left to the caller for as long as there is a journal to go without."""
        with (
            contextlib.suppress(TamperedError, *(() if journal else (NoRoomError,))),
            self.transaction(write=True, journal=journal) as tables,
        ):
            return erase_rows(tables, subjects, record)
        with self.transaction(write=True, journal=journal) as tables:
            names = erase_rows(tables, subjects, None)
        warn_of_unrecorded_revocation(self.location)
        return names
