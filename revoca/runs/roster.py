"""The templates of everybody who holds no token, kept ready for a search between one call and the next.

A roster only says whom to compare a probe with. Their rows are then read from the vault, so that nobody is
named on a template that has been revoked or changed, whatever the roster has missed.
"""

from __future__ import annotations

import os
import random
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from revoca.runs.contents import Row, RunContents
from revoca.runs.sealed_run import SealedRun
from revoca_core.errors import TamperedError
from revoca_core.protectors.protector import Protector
from revoca_core.protectors.ranking import ranking_for

_ROWS_AT_ONCE = 1024  # a revocation waits no longer than it takes to read so many


class Roster:
    """It is safe to share between threads."""

    def __init__(self, protector: Protector, token_of: Callable[[bytes], bytes]) -> None:
        self._ranking, self._token_of = ranking_for(protector), token_of
        self._slots: dict[int, int] = {}  # by the row's place in the vault
        self._names: list[str | None] = []  # by slot
        self._free: list[int] = []
        self._damaged: dict[int, str] = {}  # by place
        self._fingerprint, self._version = "", b""
        self._following = threading.Lock()

    def __len__(self) -> int:
        return len(self._slots)

    def read(self, run: SealedRun, fingerprint: str) -> None:
        """Reads every row of that model, in short transactions. `follow` takes in what changes meanwhile."""
        self._fingerprint, last = fingerprint, None
        while True:
            with run.reading() as contents:
                rows = contents.tables.rows_after(last, _ROWS_AT_ONCE)
                if last is None:
                    self._version = contents.tables.version()
            if contents.fingerprint == fingerprint:
                self._take(contents, rows)
            if len(rows) < _ROWS_AT_ONCE:
                return
            last = max(rows)

    def follow(self, contents: RunContents) -> bool:
        """Takes in what has changed. If the vault cannot tell, this is false, and a new roster is needed."""
        with self._following:
            changes = contents.tables.changes(self._version)
            if changes is None or contents.fingerprint != self._fingerprint:
                return False
            self._take(contents, changes)
            self._version = contents.tables.version()
            return True

    def require_intact(self, contents: RunContents, without: str | None = None) -> None:
        """Refuses a vault with a damaged row, except that of `without`, who is to be re-issued."""
        for name in {*self._damaged.copy().values()} - {without}:
            contents.rows_of([name])

    def put(self, rows: Mapping[int, Row]) -> None:
        """`rows` by their places."""
        for place, row in rows.items():
            if place not in self._slots:
                self._slots[place] = self._free.pop() if self._free else self._new_slot()
            self._names[self._slots[place]] = row.subject
        if rows:
            tokens = [self._token_of(row.nonce) for row in rows.values()]
            self._ranking.put([self._slots[p] for p in rows], [row.template for row in rows.values()], tokens)

    def shortlists(self, vectors: np.ndarray) -> list[list[str]]:
        """For each probe, the few subjects among whom it has its highest score."""
        return [self._named(slots) for slots in self._ranking.best(vectors).tolist()]

    def drawn(self, count: int, without: Collection[str]) -> list[str]:
        """Up to so many subjects, at random."""
        slots, spares = len(self._names), len(self._free) + len(without)
        names = self._named(random.Random(os.urandom(16)).sample(range(slots), min(count + spares, slots)))
        return [name for name in names if name not in without][:count]

    def _take(self, contents: RunContents, stored: Mapping[int, tuple[Any, ...] | None]) -> None:
        intact = {}
        for place, row in stored.items():
            self._damaged.pop(place, None)
            if row:
                try:
                    if not (checked := contents.checked(*row)).holds_token:
                        intact[place] = checked
                except TamperedError:
                    self._damaged[place] = row[0]
            if place not in intact and (slot := self._slots.pop(place, None)) is not None:
                self._names[slot] = None
                self._ranking.empty(slot)
                self._free.append(slot)
        self.put(intact)

    def _new_slot(self) -> int:
        self._names.append(None)
        return len(self._names) - 1

    def _named(self, slots: Iterable[int]) -> list[str]:
        return [name for slot in slots if (name := self._names[slot]) is not None]
