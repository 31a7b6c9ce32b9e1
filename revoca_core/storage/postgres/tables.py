"""The tables of a PostgreSQL vault, inside one transaction."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from revoca_core.storage import change_log
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.postgres.connections import Session

_ROWS = "SELECT place, subject, nonce, template, seal FROM revoca_templates"


class PostgresTables:
    def __init__(self, session: Session, open_ledger: Callable[[], Ledger]) -> None:
        self._session, self._query, self._open_ledger = session, session.query, open_ledger

    @cached_property
    def ledger(self) -> Ledger:
        return self._open_ledger()

    def value(self, name: str) -> bytes | None:
        found = self._query("SELECT value FROM revoca_values WHERE name = ?", name)
        return found[0][0] if found else None

    def set_value(self, name: str, value: bytes) -> None:
        self._query(
            "INSERT INTO revoca_values VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            name,
            value,
        )

    def subjects(self) -> list[str]:
        return [_text(name) for (name,) in self._query("SELECT subject FROM revoca_templates ORDER BY place")]

    def rows(self, subject: str | None = None) -> Iterator[tuple[Any, ...]]:
        if subject is None:
            return iter(self._rows("ORDER BY place").values())
        return iter(self._rows("WHERE digest = ? AND subject = ?", *_keys(subject)).values())

    def indexed_row(self, subject: str) -> tuple[Any, ...] | None:
        return next(self.rows(subject), None)

    def rows_after(self, place: int | None, count: int) -> dict[int, tuple[Any, ...]]:
        return self._rows("WHERE place > ? ORDER BY place LIMIT ?", place or 0, count)

    def put(self, rows: Iterable[tuple[Any, ...]]) -> None:
        new = [(*_keys(subject), *rest) for subject, *rest in rows]
        self._session.repeat(
            "INSERT INTO revoca_templates (digest, subject, nonce, template, seal) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (digest) DO UPDATE SET subject = excluded.subject, nonce = excluded.nonce,"
            " template = excluded.template, seal = excluded.seal",
            new,
        )
        digests = [row[0] for row in new]
        self._record(self._query("SELECT place FROM revoca_templates WHERE digest = ANY(?)", digests))

    def remove(self, subjects: Iterable[str]) -> None:
        """It goes by the names themselves, so that no forged digest hides a row from it."""
        names = [subject.encode() for subject in subjects]
        self._record(
            self._query("DELETE FROM revoca_templates WHERE subject = ANY(?) RETURNING place", names)
        )

    def clear(self) -> None:
        self._query("DELETE FROM revoca_templates")
        self._record(None)

    def version(self) -> bytes:
        return change_log.version(self._log())

    def changes(self, since: bytes) -> dict[int, tuple[Any, ...] | None] | None:
        if (places := change_log.places_since(self._log(), since)) is None:
            return None
        found = self._rows("WHERE place = ANY(?)", places) if places else {}
        return {place: found.get(place) for place in places}

    def _rows(self, clauses: str, *values: Any) -> dict[int, tuple[Any, ...]]:
        found = self._query(f"{_ROWS} {clauses}", *values)
        return {place: (_text(subject), *rest) for place, subject, *rest in found}

    def _log(self) -> bytes:
        return self.value(change_log.NAME) or b""

    def _record(self, found: list[tuple[int]] | None) -> None:
        places = None if found is None else [place for (place,) in found]
        self.set_value(change_log.NAME, change_log.extended(self._log(), places))


def _keys(subject: str) -> tuple[bytes, bytes]:
    """The columns `digest` and `subject`."""
    return hashlib.sha256(name := subject.encode()).digest(), name


def _text(name: bytes) -> str:
    return name.decode(errors="replace")
