"""The names that a run knows, and the marks of what has been withdrawn from it.

Neither is sealed, because `list` and `revoke` work without the key. So the events repeat the marks.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from revoca_core.storage.ledger import Ledger

REVOKED, FORGOTTEN = "revoked", "forgotten"  # the kinds of marks
_PEOPLE, _IDS = "people", "ids"


class Person(NamedTuple):
    """`issue` is the mark of their template as it was `made`, and outlasts DSE's fresh codes.

    `made` is None for a template of format 1.
    """

    subject: str
    salt: str
    issue: str
    made: float | None

    @property
    def id(self) -> str:
        """What events call them. It is random once the salt is gone, and no edit gives it to another name."""
        return mark(self.salt, self.subject)


def mark(*parts: Any) -> str:
    """A digest by which something is known again, and from which it cannot be had."""
    return hashlib.sha256(json.dumps(parts, default=bytes.hex).encode()).hexdigest()[:24]


def mark_of(row: Sequence[Any]) -> str:
    return mark(*row[1:3])


def marks_of(row: Sequence[Any] | None, person: Person | None) -> set[str]:
    """All that a subject's template is known by, in this run and in its copies."""
    return {*([mark_of(row)] if row else ()), *([person.issue] if person else ())}


def with_template(known: Person | None, row: Sequence[Any], made: float | None) -> Person:
    """The subject of this row, with the id that they have had."""
    return Person(str(row[0]), known.salt if known else os.urandom(16).hex(), mark_of(row), made)


def find(ledger: Ledger, subject: str) -> Person | None:
    person = _parsed(ledger.entry(_PEOPLE, mark(subject)))
    return person if person and person.subject == subject else None


def find_each(ledger: Ledger, subjects: Sequence[str]) -> dict[str, Person]:
    """Those who are known. For many, one reading of everybody is quicker."""
    if len(subjects) > 100:
        known = everybody(ledger)
        return {subject: known[subject] for subject in subjects if subject in known}
    return {subject: person for subject in subjects if (person := find(ledger, subject))}


def everybody(ledger: Ledger) -> dict[str, Person]:
    """By name, the revoked included."""
    return {person.subject: person for person in map(_parsed, ledger.entries(_PEOPLE).values()) if person}


def name_behind(ledger: Ledger, subject_id: str) -> str | None:
    place = ledger.entry(_IDS, subject_id)
    person = _parsed(place and ledger.entry(_PEOPLE, place.hex()))
    return person.subject if person and person.id == subject_id else None


def store(ledger: Ledger, people: Sequence[Person]) -> None:
    ledger.put(_PEOPLE, {mark(one.subject): json.dumps(one._asdict()).encode() for one in people})
    ledger.put(_IDS, {one.id: bytes.fromhex(mark(one.subject)) for one in people})


def erase(ledger: Ledger, subject: str) -> None:
    if person := find(ledger, subject):
        ledger.remove(_IDS, [person.id])
    ledger.remove(_PEOPLE, [mark(subject)])


def withdraw(ledger: Ledger, kind: str, marks: Iterable[str]) -> None:
    """Keeps a backup from bringing these back."""
    store_withdrawn(ledger, kind, dict.fromkeys(marks, time.time()))


def store_withdrawn(ledger: Ledger, kind: str, times: Mapping[str, float]) -> None:
    ledger.put(kind, {mark: int(when * 1e6).to_bytes(8) for mark, when in times.items()})


def withdrawn(ledger: Ledger, kind: str) -> dict[str, float]:
    """When each mark was withdrawn."""
    return {mark: int.from_bytes(when[1:8]) / 1e6 for mark, when in ledger.entries(kind).items()}


def withdraw_templates(ledger: Ledger, rows: Sequence[Sequence[Any]]) -> list[tuple[Person, set[str]]]:
    """Marks these rows as revoked. Returns each one's subject, who is known from now on, and its marks."""
    known = find_each(ledger, [str(row[0]) for row in rows])
    people = [known.get(str(row[0])) or with_template(None, row, None) for row in rows]
    store(ledger, [person for person in people if person.subject not in known])
    withdrawals = [(person, marks_of(row, person)) for row, person in zip(rows, people, strict=True)]
    withdraw(ledger, REVOKED, (one for _, marks in withdrawals for one in marks))
    return withdrawals


def _parsed(stored: bytes | None) -> Person | None:
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        person = Person(**json.loads(stored or b""))
        dated = person.made is None or 0 <= person.made < 2**33
        if dated and all(isinstance(text, str) and text.encode() for text in person[:3]):
            return person
    return None
