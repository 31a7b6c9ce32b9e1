"""Reads a run's events, once those that have expired are removed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from revoca.ledger import event_chain, events
from revoca.ledger.events import Event
from revoca.runs.sealed_run import SealedRun
from revoca_core.errors import UnavailableError


def every_event(run: SealedRun) -> Iterator[Event]:
    """Oldest first. No transaction is open while the caller has one in hand."""

    def read_after(number: int) -> list[Event]:
        with run.ledger() as ledger:
            return events.after(ledger, number)

    _remove_expired(run)
    yield from event_chain.one_by_one(read_after)


def page_of_events(run: SealedRun, before: int | None, count: int) -> tuple[list[Event], int | None]:
    _remove_expired(run)
    with run.ledger() as ledger:
        return events.before(ledger, before, count)


def _remove_expired(run: SealedRun) -> None:
    with run.ledger() as ledger:
        due = events.holds_expired(ledger)
    if due:
        with contextlib.suppress(UnavailableError), run.ledger(write=True) as ledger:  # it may be read-only
            events.remove_expired(ledger)
