"""The database's tables. They lie in the connection's current schema, which holds one run."""

from __future__ import annotations

from revoca_core.errors import TamperedError
from revoca_core.storage.ledger import ChangedLedgerError
from revoca_core.storage.postgres.connections import Session

# A name is stored as its UTF-8 bytes, whatever the database's encoding, and may be too long for an index.
_COLUMNS = {
    "revoca_files": "name text PRIMARY KEY, value bytea NOT NULL",
    "revoca_values": "name text PRIMARY KEY, value bytea NOT NULL",
    "revoca_templates": "place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, digest bytea NOT NULL UNIQUE,"
    " subject bytea NOT NULL, nonce bytea NOT NULL, template bytea NOT NULL, seal bytea NOT NULL",
    "revoca_entries": "kind text, name text, value bytea NOT NULL, PRIMARY KEY (kind, name)",
    "revoca_events": "number bigint PRIMARY KEY, value bytea NOT NULL",
}
# The planner's statistics would keep samples of these, where no erasure reaches them.
_NEVER_SAMPLED = {
    "revoca_templates": ("digest", "subject", "nonce", "template", "seal"),
    "revoca_entries": ("name", "value"),
}
FILES = ("revoca_files",)
HALVES = {"tables": ("revoca_values", "revoca_templates"), "ledger": ("revoca_entries", "revoca_events")}
EVERY_TABLE = tuple(_COLUMNS)

_PLAIN = """
SELECT relname::text, relkind = 'r' AND relpersistence = 'p'
    AND NOT (relhasrules OR relhastriggers OR relrowsecurity OR relhassubclass)
FROM pg_catalog.pg_class WHERE oid IN (pg_catalog.to_regclass(?), pg_catalog.to_regclass(?))
"""


def lock(purpose: str, function: str = "pg_advisory_xact_lock") -> str:
    """A statement that takes the run's lock for this purpose. A table's lock would hold up autovacuum."""
    return f"SELECT {function}(hashtext('revoca {purpose}'), hashtext(coalesce(current_schema(), '')))"


def exists(session: Session, table: str) -> bool:
    return bool(session.query("SELECT pg_catalog.to_regclass(?) IS NOT NULL", table)[0][0])


def create(session: Session, tables: tuple[str, ...]) -> None:
    """Those that are missing. Inside a transaction."""
    session.script(lock("schema"))
    for table in (table for table in tables if not exists(session, table)):
        session.script(f"CREATE TABLE {table} ({_COLUMNS[table]})")
        for column in _NEVER_SAMPLED.get(table, ()):
            session.script(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")


def drop(session: Session, tables: tuple[str, ...]) -> None:
    session.script(f"DROP TABLE IF EXISTS {', '.join(tables)}")


def require_plain(session: Session, half: str, location: str) -> None:
    """Refuses a view, a rule, a trigger or a policy, which could undo a change or keep a copy of it."""
    plain = dict(session.query(_PLAIN, *HALVES[half]))
    if odd := [table for table in HALVES[half] if not plain.get(table)]:
        only_changed = half == "ledger" and len(plain) == len(HALVES[half])
        raise (ChangedLedgerError if only_changed else TamperedError)(
            f"{location}: the definition of {odd[0]!r}"
        )
