"""Connections to the vault's SQLite file, with settings that make a change last and an erasure final."""

from __future__ import annotations

import contextlib
import functools
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from revoca_core.errors import TamperedError, UnavailableError
from revoca_core.process import forks

_SECONDS_TO_WAIT = 120  # for other processes' transactions
_SECONDS_TO_WAIT_FOR_THE_LOG = 10
_SETTINGS = (
    "trusted_schema = OFF",
    "secure_delete = ON",
    "temp_store = MEMORY",
    "synchronous = EXTRA",  # syncs the journal's removal; a journal that came back would undo the commit
    "fullfsync = ON",  # without it, macOS syncs only as far as the drive's cache
)
# How SQLite reports a disk without free blocks or inodes, and a used-up quota.
_NO_ROOM = {"FULL", "CANTOPEN", "IOERR_WRITE", "IOERR_FSYNC", "IOERR_SHMOPEN", "IOERR_SHMSIZE"}

_open: list[tuple[str, int]] = []  # each connection's file, and the process that opened it


class NoRoomError(UnavailableError):
    """The vault, or its journal, could not be written."""


@contextlib.contextmanager
def connect(path: Path | None, *, create: bool = False, journal: bool = True) -> Iterator[sqlite3.Connection]:
    """Without a `path` it is an empty database in memory.

    Without `journal`, overwriting takes no room on the disk, but a crash can leave a commit half made.
    """
    address = address_of(path, create)
    with (
        explaining_errors(path),
        _in_this_process(address.partition("?")[0], path),
        contextlib.closing(sqlite3.connect(address, _SECONDS_TO_WAIT, uri=True, isolation_level=None)) as db,
    ):
        db.text_factory = functools.partial(str, errors="replace")  # a garbled name must stop no scan
        if not journal:  # the exclusive mode reads a write-ahead log without making a file beside it
            db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY; PRAGMA locking_mode = NORMAL"
            )
        for setting in _SETTINGS:
            db.execute(f"PRAGMA {setting}")
        yield db


def address_of(path: Path | None, create: bool) -> str:
    return f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}" if path else ":memory:"


@contextlib.contextmanager
def explaining_errors(path: Path | None) -> Iterator[None]:
    """Turns SQLite's errors into Revoca's."""
    try:
        yield
    except sqlite3.OperationalError as error:
        full = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_") in _NO_ROOM
        raise (NoRoomError if full else UnavailableError)(
            f"{path}: {error}; nothing was changed. Check the file, its disk and its rights"
        ) from None
    except (sqlite3.DatabaseError, UnicodeDecodeError):  # the second, if SQLite quotes a garbled schema
        raise TamperedError(str(path)) from None


def leave_wal_mode(db: sqlite3.Connection) -> None:
    """Returns to the rollback journal if another program chose a write-ahead log, and has closed the file."""
    if db.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
        with contextlib.suppress(sqlite3.OperationalError):
            db.execute("PRAGMA journal_mode = DELETE").fetchall()


def empty_wal(db: sqlite3.Connection) -> bool:
    """Whether no write-ahead log is left, for one keeps old pages both in itself and in the vault."""
    db.execute(f"PRAGMA busy_timeout = {_SECONDS_TO_WAIT_FOR_THE_LOG * 1000}")
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
    except sqlite3.OperationalError:
        return False


@contextlib.contextmanager
def _in_this_process(address: str, path: Path | None) -> Iterator[None]:
    """SQLite counts a process's locks in memory. A child that inherits a count never unlocks the file."""
    entry = (address, os.getpid())
    with forks.postponed():
        if any(file == address and process != os.getpid() for file, process in _open.copy()):
            raise UnavailableError(
                f"{path}: this process was forked in the middle of a transaction; start another one"
            )
        _open.append(entry)
        try:
            yield
        finally:
            _open.remove(entry)
