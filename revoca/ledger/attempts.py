"""The service's counts of failed attempts. A try is counted as a failure before it is scored."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

from revoca.ledger.sealed_ledger import SealedLedger

FREE_FAILURES, MOST_FAILURES = 5, 50  # in a row
SECONDS_BETWEEN_TRIES = 30
FREE_FAILED_SEARCHES = 20  # of one API key, which regains one in each interval

_SUBJECTS, _UNKNOWN, _SEARCHES = KINDS = ("attempts", "unknown names", "searches")
_PLACES_FOR_UNKNOWN_NAMES = 2**18


class Count(NamedTuple):
    """The `failures` in a row, and when they last changed."""

    failures: int = 0
    at: float = 0

    @property
    def wait(self) -> float:
        """The seconds until the next try, which are infinite once it takes an admin."""
        if self.failures >= MOST_FAILURES:
            return math.inf
        return max(self.at + SECONDS_BETWEEN_TRIES - time.time(), 0) if self.failures >= FREE_FAILURES else 0


def count_of(ledger: SealedLedger, subject: str, *, enrolled: bool = True) -> Count:
    """Every enrolled subject has a count, so one that is gone or was changed locks them out."""
    kind, place, name = _place(ledger, subject, enrolled)
    entry = ledger.get(kind, place)
    if entry and entry["name"] == name:
        return Count(entry["failures"], entry["at"])
    return Count(MOST_FAILURES if enrolled else 0)


def reserve_try(ledger: SealedLedger, subject: str, *, enrolled: bool) -> float:
    """Returns 0 and counts a failure, or else the seconds to wait."""
    count = count_of(ledger, subject, enrolled=enrolled)
    if not (wait := count.wait):
        kind, place, name = _place(ledger, subject, enrolled)
        ledger.put(kind, {place: {"name": name, "failures": count.failures + 1, "at": time.time()}})
    return wait


def reset(ledger: SealedLedger, subjects: Iterable[str]) -> None:
    names = (ledger.digest(_SUBJECTS, subject) for subject in subjects)
    ledger.put(_SUBJECTS, {name: {"name": name, "failures": 0, "at": time.time()} for name in names})


def count_success(ledger: SealedLedger, subject: str) -> None:
    """It leaves nothing of a subject who was forgotten while their picture was scored."""
    if ledger.plain.entry(_SUBJECTS, ledger.digest(_SUBJECTS, subject)) is not None:
        reset(ledger, [subject])


def erase(ledger: SealedLedger, subject: str) -> None:
    ledger.plain.remove(_SUBJECTS, [ledger.digest(_SUBJECTS, subject)])
    if count_of(ledger, subject, enrolled=False).failures:
        ledger.plain.remove(_UNKNOWN, [_place(ledger, subject, False)[1]])


def begin_searches(ledger: SealedLedger, key: str) -> None:
    """Every API key has a count too, under its digest `key`."""
    ledger.put(_SEARCHES, {key: {"clear": 0, "at": time.time()}})


def reserve_search(ledger: SealedLedger, key: str) -> float:
    """Returns 0 and counts a failed search, or else the seconds to wait.

    A match does not wipe out the failures, or one enrolled face would buy searches without end.
    """
    wait = search_wait(ledger, key)
    if not wait:
        _move_searches(ledger, key, SECONDS_BETWEEN_TRIES)
    return wait


def release_search(ledger: SealedLedger, key: str) -> None:
    """Takes back what `reserve_search` counted."""
    _move_searches(ledger, key, -SECONDS_BETWEEN_TRIES)


def search_wait(ledger: SealedLedger, key: str) -> float:
    entry = ledger.get(_SEARCHES, key)
    credit = (FREE_FAILED_SEARCHES - 1) * SECONDS_BETWEEN_TRIES
    return max(entry["clear"] - credit - time.time(), 0) if entry else math.inf


def _move_searches(ledger: SealedLedger, key: str, seconds: float) -> None:
    """`clear` is the time at which all of the key's failures will have lapsed."""
    if entry := ledger.get(_SEARCHES, key):
        now = time.time()
        ledger.put(_SEARCHES, {key: {"clear": max(entry["clear"], now) + seconds, "at": now}})


def _place(ledger: SealedLedger, subject: str, enrolled: bool) -> tuple[str, str, str]:
    """The entry's kind and name, and the subject's digest. Unknown names push each other out."""
    name = ledger.digest(_SUBJECTS, subject)
    return (
        (_SUBJECTS, name, name)
        if enrolled
        else (_UNKNOWN, str(int(name, 16) % _PLACES_FOR_UNKNOWN_NAMES), name)
    )
