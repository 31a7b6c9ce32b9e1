"""The vault that is a folder: its tables are one SQLite file, and its files lie beside that."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from revoca_core.storage import sqlite_tables
from revoca_core.storage.sqlite_connection import NoRoomError
from revoca_core.storage.sqlite_tables import SqliteTables
from revoca_core.storage.vault import NoTablesError, require_row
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
        self.location, self.files, self._folder = str(folder), FolderFiles(folder), folder
        self._tables = folder / _TABLES

    def transaction(
        self, *, write: bool = False, create: bool = False, journal: bool = True
    ) -> contextlib.AbstractContextManager[SqliteTables]:
        if not (create or self._tables.exists()):
            raise NoTablesError
        return sqlite_tables.transaction(self._tables, write=write, create=create, journal=journal)

    def revoke(self, subjects: Sequence[str] | None) -> list[str]:
        for journal in (True, False):
            with contextlib.suppress(NoRoomError):
                return self._revoke(subjects, journal=journal)
        with self.transaction(write=True, journal=False) as tables:
            tables.abandon_indexes()  # taking a name out of an index can, rarely, make that a page larger
        return self._revoke(subjects, journal=False)

    @contextlib.contextmanager
    def training_lock(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self._folder / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logging.getLogger("revoca").info("Waiting for another process that is training %s", self.location)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def discard(self) -> None:
        for name in (_TABLES, _LOCK):
            self.files.remove(name)
        with contextlib.suppress(OSError):
            self._folder.rmdir()

    def _revoke(self, subjects: Sequence[str] | None, *, journal: bool) -> list[str]:
        with self.transaction(write=True, journal=journal) as tables:
            if subjects is None:
                everybody = tables.subjects()
                tables.clear()
                return everybody
            for subject in subjects:
                require_row(tables, subject)
            tables.remove(subjects)
            return list(subjects)
