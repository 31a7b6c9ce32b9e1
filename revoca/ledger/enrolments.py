"""What enters the ledger when templates are made."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from revoca.ledger import attempts, event_chain, events, people
from revoca.ledger.sealed_ledger import SealedLedger


def record_creation(ledger: SealedLedger, rows: Sequence[Sequence[Any]]) -> None:
    """A new run, and those whom it enrols from its data."""
    events.record(ledger, "create")
    record_enrolments(ledger, rows)


def record_enrolments(
    ledger: SealedLedger, rows: Sequence[Sequence[Any]], replaced: Sequence[Sequence[Any]] = ()
) -> None:
    """`replaced` are the rows that these subjects had."""
    event_chain.head_of(ledger).write(ledger)  # so that the ledger is older than what it vouches for
    old = [mark for _, marks in people.withdraw_templates(ledger.plain, replaced) for mark in marks]
    known = people.find_each(ledger.plain, names := [row[0] for row in rows])
    enrolled = [people.with_template(known.get(row[0]), row, time.time()) for row in rows]
    people.store(ledger.plain, enrolled)
    attempts.reset(ledger, names)
    events.record(ledger, "re-issue" if replaced else "enroll", enrolled, withdrawn=old)


def register_older_templates(ledger: SealedLedger, rows: Sequence[Sequence[Any]]) -> None:
    """Gives an id and a count of attempts to each subject whom format 1 enrolled."""
    known = people.everybody(ledger.plain)
    older = [people.with_template(None, row, None) for row in rows if row[0] not in known]
    people.store(ledger.plain, older)
    attempts.reset(ledger, (person.subject for person in older))
