"""Events: who did what to whom, when, and with what result."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from revoca.ledger import event_chain, people
from revoca.ledger.actor import actor
from revoca.ledger.event_chain import AUTHENTIC, MISSING, Head, Link
from revoca.ledger.sealed_ledger import SealedLedger
from revoca_core.storage.ledger import Ledger

RETENTION = "retention"  # the kind of its entry

_SECONDS_A_DAY = 86_400
_SECONDS_BETWEEN_REMOVALS = 3600


@dataclass(frozen=True)
class Event:
    """`status` is "authentic", "keyless", "damaged" or "missing". The last two say little else.

    `subject` is the name behind `subject_id`, until that is forgotten. `time` is in UTC, as ISO 8601.
    """

    number: int
    status: str
    time: str | None = None
    actor: str | None = None
    action: str | None = None
    subject: str | None = None
    subject_id: str | None = None
    result: str | None = None
    detail: str | None = None


def record(
    ledger: SealedLedger,
    action: str,
    whom: Iterable[people.Person | None] = (None,),
    result: str = "done",
    detail: str | None = None,
    withdrawn: Iterable[str] = (),
) -> None:
    """One event for each of `whom`."""
    add(ledger, [body(action, person, result, detail, withdrawn) for person in whom])


def of_revocations(withdrawals: Iterable[tuple[people.Person, set[str]]]) -> list[dict[str, Any]]:
    return [body("revoke", person, withdrawn=marks) for person, marks in withdrawals]


def body(
    action: str,
    person: people.Person | None,
    result: str = "done",
    detail: str | None = None,
    withdrawn: Iterable[str] = (),
) -> dict[str, Any]:
    """What happens now, for `add`. The marks that it has `withdrawn` cannot be removed unnoticed here."""
    optional = {"subject_id": person and person.id, "detail": detail, "withdrawn": sorted(withdrawn)}
    given = {name: value for name, value in optional.items() if value}
    return {"time": time.time(), "actor": actor(), "action": action, "result": result, **given}


def add(ledger: SealedLedger, bodies: Sequence[dict[str, Any]]) -> None:
    head = event_chain.head_of(ledger)
    event_chain.append(ledger, head, bodies)
    if time.time() >= head.due:
        _remove_expired(ledger, head)
    head.write(ledger)


def keep_for(ledger: SealedLedger, days: float | None) -> None:
    """None keeps them for ever."""
    ledger.put(RETENTION, {RETENTION: {"days": days, "at": time.time()}})
    record(ledger, "keep-events", detail=f"{days:g} days" if days else "for ever")
    remove_expired(ledger)


def oldest_time_kept(ledger: SealedLedger) -> float:
    days = (ledger.get(RETENTION, RETENTION) or {}).get("days")
    return time.time() - days * _SECONDS_A_DAY if days else 0


def holds_expired(ledger: SealedLedger) -> bool:
    oldest = oldest_time_kept(ledger)
    return bool(oldest) and any(_has_expired(link, oldest) for link in event_chain.read(ledger, 0, 10))


def remove_expired(ledger: SealedLedger) -> None:
    _remove_expired(ledger, head := event_chain.head_of(ledger))
    head.write(ledger)


def after(ledger: SealedLedger, number: int) -> list[Event]:
    """The next few, oldest first. There are none at the end."""
    return _with_names(ledger.plain, event_chain.read(ledger, number))


def before(ledger: SealedLedger, number: int | None, count: int) -> tuple[list[Event], int | None]:
    """The last `count` before a number, newest first, and the number to ask with next, if there are more."""
    numbers = list(ledger.plain.events_before(number, count + 1))
    earlier = numbers[count] if len(numbers) > count else 0
    links = [link for link in event_chain.read(ledger, earlier, count) if not number or link.number < number]
    return _with_names(ledger.plain, links[::-1]), earlier + 1 if earlier else None


def as_text(seconds: float | None) -> str | None:
    """
    >>> as_text(86_400.5)
    '1970-01-02T00:00:00Z'
    """
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _has_expired(link: Link, oldest: float) -> bool:
    return link.status == AUTHENTIC and link.body["time"] < oldest


def _remove_expired(ledger: SealedLedger, head: Head) -> None:
    """Only a sealed event's time is believed, and all that came before it goes with it."""
    head.due = time.time() + _SECONDS_BETWEEN_REMOVALS
    if oldest := oldest_time_kept(ledger):
        links = event_chain.one_by_one(functools.partial(event_chain.read, ledger))
        sealed = (link for link in links if link.status == AUTHENTIC)
        for link in itertools.takewhile(lambda link: _has_expired(link, oldest), sealed):
            head.first = link.number + 1
        ledger.plain.remove_events_before(head.first)


def _with_names(ledger: Ledger, links: Sequence[Link]) -> list[Event]:
    name_behind = functools.cache(functools.partial(people.name_behind, ledger))

    def event(number: int, status: str, body: dict[str, Any]) -> Event:
        if status == MISSING:
            return Event(number, status, detail=f"{body['count']:,} removed, up to this number")
        subject = name_behind(body["subject_id"]) if "subject_id" in body else None
        shown = {name: value for name, value in body.items() if name not in ("time", "withdrawn")}
        return Event(number, status, as_text(body.get("time")), subject=subject, **shown)

    return [event(*link) for link in links]
