"""The vault's schema. Anybody who can write to the file can change it, so it is checked at every use.

A table's definition decides what a query means, so a changed one is refused. Indexes and statistics hold
nothing of their own, so they are made again.
"""

from __future__ import annotations

import sqlite3
from pathlib import Path

from revoca_core.errors import TamperedError

LIVE = "typeof(subject) = 'text'"  # a revoked row keeps its place, with zero bytes in every column

_RUN = "CREATE TABLE run (name TEXT PRIMARY KEY, value BLOB NOT NULL)"
_TEMPLATES = (
    "CREATE TABLE templates"
    " (subject TEXT NOT NULL, nonce BLOB NOT NULL, template BLOB NOT NULL, seal BLOB NOT NULL)"
)
_SUBJECTS = f"CREATE UNIQUE INDEX subjects ON templates (subject) WHERE {LIVE}"
STATISTICS = (  # ANALYZE adds these
    "CREATE TABLE sqlite_stat1(tbl,idx,stat)",
    "CREATE TABLE sqlite_stat4(tbl,idx,neq,nlt,ndlt,sample)",
)
# The type, name and definition of the entries that must be in sqlite_master.
_REQUIRED = {
    ("table", "run", _RUN),
    ("index", "sqlite_autoindex_run_1", None),
    ("table", "templates", _TEMPLATES),
}


def create_if_empty(db: sqlite3.Connection) -> None:
    for statement in () if _entries(db) else (_RUN, _TEMPLATES, _SUBJECTS):
        db.execute(statement)


def require_tables(db: sqlite3.Connection, path: Path) -> None:
    """Refuses a table that was changed, dropped or added, and any trigger or view."""
    entries = _entries(db)
    added = {entry for entry in entries if entry[0] != "index" and entry[2] not in STATISTICS} - _REQUIRED
    if odd := added | (_REQUIRED - entries):
        raise TamperedError(f"{path}: the definition of {min(repr(name) for _, name, _ in odd)}")


def needs_mending(db: sqlite3.Connection) -> bool:
    """Whether the indexes are others than ours or disagree with the rows, or pages are damaged."""
    if not (entries := _entries(db)):
        return False
    if entries != {*_REQUIRED, ("index", "subjects", _SUBJECTS)}:
        return True
    try:
        return db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]
    except sqlite3.OperationalError:  # a locked or unreadable file is not a damaged one
        raise
    except sqlite3.DatabaseError:
        return True


def abandon_indexes(db: sqlite3.Connection) -> None:
    """Leaves only the tables. Inside a transaction."""
    _abandon(db, {name for _, name, _ in _REQUIRED})


def rebuild(db: sqlite3.Connection) -> None:
    """Writes the file afresh from the rows, without anything that lay between them. Outside a transaction."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        values = db.execute("SELECT name, value FROM run NOT INDEXED").fetchall()
        _abandon(db, {"templates"})  # the index of a primary key goes only with its table
        db.execute(_RUN)
        db.executemany("INSERT OR REPLACE INTO run VALUES (?, ?)", values)
    db.execute("VACUUM")
    db.execute(_SUBJECTS.replace("INDEX", "INDEX IF NOT EXISTS"))  # another process may be mending too


def _abandon(db: sqlite3.Connection, kept: set[str]) -> None:
    """DROP would follow the damaged pages. This leaves them unread, for VACUUM to remove."""
    ((version,),) = db.execute("PRAGMA schema_version")
    db.execute("PRAGMA writable_schema = ON")
    db.execute(f"DELETE FROM sqlite_master WHERE name NOT IN ({', '.join('?' * len(kept))})", [*kept])
    db.execute(f"PRAGMA schema_version = {version + 1}")
    db.execute("PRAGMA writable_schema = RESET")


def _entries(db: sqlite3.Connection) -> set[tuple[str, str, str | None]]:
    return set(db.execute("SELECT type, name, sql FROM sqlite_master"))
