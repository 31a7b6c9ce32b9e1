"""The vault's second half, which changes at every attempt: numbered events, and small entries by kind.

It stores bytes, as the tables do. `revoca.ledger` gives them their meaning. Its SQL suits every vault.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from revoca_core.errors import TamperedError

_ANY_NUMBER = 2**53  # an event's number is below it, so that JavaScript reads it and the next one fits


class ChangedLedgerError(TamperedError):
    """Its schema was changed. What it holds may be whole, so a restore must not drop it."""

    def __str__(self) -> str:
        return f"{self.args[0]} was changed, so the ledger is not used; undo that change to its schema"


class Statements(Protocol):
    """Runs SQL with `?` for each value, inside one transaction."""

    def query(self, statement: str, *values: Any) -> list[Any]: ...

    def repeat(self, statement: str, rows: Sequence[Sequence[Any]]) -> None: ...


class Ledger:
    def __init__(self, statements: Statements) -> None:
        self._query, self._repeat = statements.query, statements.repeat

    def entry(self, kind: str, name: str) -> bytes | None:
        found = self._query("SELECT value FROM revoca_entries WHERE kind = ? AND name = ?", kind, name)
        return _bytes(found[0][0]) if found else None

    def entries(self, kind: str) -> dict[str, bytes]:
        found = self._query("SELECT name, value FROM revoca_entries WHERE kind = ?", kind)
        return {str(name): _bytes(value) for name, value in found}

    def kinds(self) -> list[str]:
        return [kind for (kind,) in self._query("SELECT DISTINCT kind FROM revoca_entries")]

    def put(self, kind: str, values: Mapping[str, bytes]) -> None:
        self._repeat(
            "INSERT INTO revoca_entries VALUES (?, ?, ?)"
            " ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value",
            [(kind, *entry) for entry in values.items()],
        )

    def remove(self, kind: str, names: Iterable[str]) -> None:
        self._repeat("DELETE FROM revoca_entries WHERE kind = ? AND name = ?", [(kind, n) for n in names])

    def events_after(self, number: int, count: int) -> dict[int, bytes]:
        """The next events by their numbers, oldest first."""
        return self._events("number > ? AND number < ? ORDER BY number", number, _ANY_NUMBER, count)

    def events_before(self, number: int | None, count: int) -> dict[int, bytes]:
        """Newest first. None stands for the end."""
        return self._events("number > 0 AND number < ? ORDER BY number DESC", number or _ANY_NUMBER, count)

    def add_events(self, events: Mapping[int, bytes]) -> None:
        self._repeat("INSERT INTO revoca_events VALUES (?, ?)", list(events.items()))

    def remove_events_before(self, number: int) -> None:
        self._query("DELETE FROM revoca_events WHERE number < ?", number)

    def _events(self, condition: str, *values: int) -> dict[int, bytes]:
        found = self._query(f"SELECT number, value FROM revoca_events WHERE {condition} LIMIT ?", *values)
        return {number: _bytes(value) for number, value in found}


def _bytes(value: Any) -> bytes:
    """An edit may have left a value of any type."""
    return value if isinstance(value, bytes) else b""
