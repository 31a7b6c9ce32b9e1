"""What two copies of one run each hold, and what stands when one is written over the other.

Either may be the older. Whatever one of them has withdrawn stays so, and all else that either holds is kept.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from revoca.ledger import api_keys, attempts, events, people
from revoca.ledger.event_chain import Head
from revoca.ledger.people import Person
from revoca.ledger.sealed_ledger import SealedLedger
from revoca.upkeep.event_merging import EventSummary
from revoca.upkeep.forgetting import marks_of_name

_LATEST_COUNTS = (*attempts.KINDS, events.RETENTION)  # of two such entries, by their "at"


@dataclass(frozen=True)
class Holdings:
    """`samples` is None where the run's split cannot be read. The ledger knows all since it was `begun`.

    `revoked` and `forgotten` are marks with their times. `begun` is None for a ledger that is lost or new.
    """

    rows: Mapping[str, tuple[Any, ...]]
    samples: Mapping[str, str] | None
    people: Mapping[str, Person]
    revoked: Mapping[str, float]
    forgotten: Mapping[str, float]
    sealed: Mapping[str, Mapping[str, dict[str, Any]]]
    begun: float | None
    whole_since: float = 0

    @classmethod
    def read(
        cls, rows: list[tuple[Any, ...]], samples: Mapping[str, str] | None, ledger: SealedLedger
    ) -> Holdings:
        head = Head.read(ledger)
        return cls(
            {row[0]: row for row in rows},
            samples,
            people.everybody(ledger.plain),
            people.withdrawn(ledger.plain, people.REVOKED),
            people.withdrawn(ledger.plain, people.FORGOTTEN),
            {kind: ledger.all(kind) for kind in (api_keys.KIND, *_LATEST_COUNTS)},
            head.begun if head else None,
        )

    def with_events(self, events: EventSummary) -> Holdings:
        """Marks are not sealed, but one that was removed is still in its event, or has left a gap there."""
        revoked, forgotten = {**events.revoked, **self.revoked}, {**events.forgotten, **self.forgotten}
        return replace(self, revoked=revoked, forgotten=forgotten, whole_since=events.whole_since)

    def made(self, subject: str) -> float | None:
        return self.people[subject].made if subject in self.people else None

    def marks(self, subject: str) -> set[str]:
        return people.marks_of(self.rows.get(subject), self.people.get(subject))

    def overtaken_by(self, other: Holdings) -> set[str]:
        """The marks of templates that were made here, before the other copy revoked their subjects."""
        marks = set()
        for name in self.rows.keys() & (other.people.keys() - other.rows.keys()):
            revoked = other.revoked.get(issue := other.people[name].issue)
            if revoked and revoked != self.revoked.get(issue) and revoked > (self.made(name) or math.inf):
                marks |= self.marks(name)
        return marks

    def names_among(self, marks: set[str]) -> set[str]:
        samples = self.samples or {}
        return {
            name
            for name in {*self.rows, *self.people, *samples}
            if marks and marks & marks_of_name(self.rows.get(name), self.people.get(name), samples.get(name))
        }

    def subjects_not_among(self, marks: set[str]) -> set[str]:
        return {name for name in self.rows if not marks & self.marks(name)}


class Merger:
    """`source` is written over `target`. The target's rows of the `usable` suit the source's model.

    `formats` are theirs. One of format 1 may have been changed by a release that kept no ledger.

    Attributes:
        rows: Those that stand.
        kept: Subjects whose template in the target is later than the source's, or is not in the source.
        lost: Such subjects whose template does not suit the source's model.
        in_doubt: Subjects whom the target lacks, when its ledger cannot tell whether they were revoked.
        unsure: Subjects whose templates differ, when the target's ledger cannot tell which is the later.
        gained: Subjects whom the target did not have.
        left_out: The source's subjects who have been revoked.
    """

    def __init__(
        self, source: Holdings, target: Holdings, usable: set[str], formats: tuple[int, int]
    ) -> None:
        self._source, self._target, self._target_format = source, target, formats[1]
        # A run never returns to an earlier format, so such a target has no ledger yet, and has lost none.
        self.begun = source.begun if target.begun is None and formats[0] > formats[1] else target.begun
        overtaken = dict.fromkeys(source.overtaken_by(target) | target.overtaken_by(source), time.time())
        self.revoked = {**overtaken, **source.revoked, **target.revoked}
        self.forgotten = {**source.forgotten, **target.forgotten}
        # A name can be forgotten in one and belong to somebody new in the other, so each has its own set.
        self._forgotten_in_source = source.names_among(set(self.forgotten))
        self._forgotten_in_target = target.names_among(set(self.forgotten))
        withdrawn = {*self.revoked, *self.forgotten}
        offered = source.subjects_not_among(withdrawn) - self._forgotten_in_source
        present = target.subjects_not_among(withdrawn) - self._forgotten_in_target

        self.in_doubt = {name for name in offered - present if not self._vouches_for(name)}
        differing = {name for name in offered & present if not self._have_one_issue(name)}
        self.unsure = {name for name in differing if not (target.made(name) and source.made(name))}
        later = {name for name in differing if (target.made(name) or 0) > (source.made(name) or 0)}
        later |= self.unsure | (present - offered)
        self.kept, self.lost = later & usable, later - usable
        self._taken = offered - self.in_doubt - later
        self.rows = [
            (source if name in self._taken else target).rows[name]
            for name in {**source.rows, **target.rows}
            if name in self._taken or name in self.kept
        ]
        self.gained = self._taken - present
        self.left_out = source.rows.keys() - offered - present - self._forgotten_in_source

    @cached_property
    def people(self) -> dict[str, Person]:
        """A subject keeps the id that the target's events call them by."""
        known = {n: one for n, one in self._target.people.items() if n not in self._forgotten_in_target}
        for name, person in self._source.people.items():
            if name in self._taken:
                known[name] = person._replace(salt=known.get(name, person).salt)
            elif name not in self._forgotten_in_source and self._vouches_for(name):
                known.setdefault(name, person)
        return known

    @cached_property
    def names_to_erase(self) -> set[str]:
        """The forgotten ones that nobody has taken since."""
        forgotten = self._forgotten_in_source | self._forgotten_in_target
        return forgotten - self.people.keys() - self._taken - self.kept

    @cached_property
    def names_out_of_split(self) -> set[str]:
        """Only forgetting takes a name out of a split, so that tells even where the ledger is lost."""
        theirs, ours = self._source.samples or {}, self._target.samples
        return self._forgotten_in_source | (set() if ours is None else theirs.keys() - ours.keys())

    def sealed_entries(self) -> dict[str, dict[str, dict[str, Any]]]:
        theirs, ours = self._source.sealed, self._target.sealed
        keys = {name: key for name, key in theirs[api_keys.KIND].items() if self._knows_since(key["made"])}
        keys.update(ours[api_keys.KIND])
        merged = {api_keys.KIND: {name: keys[name] for name in keys.keys() - self.revoked.keys()}}
        for kind in _LATEST_COUNTS:
            both = [*theirs[kind].items(), *ours[kind].items()]
            merged[kind] = dict(sorted(both, key=lambda pair: pair[1]["at"]))
        return merged

    def _have_one_issue(self, subject: str) -> bool:
        """Whether both rows come from one enrolment, though one may be damaged or have had fresh codes."""
        theirs, ours = self._source, self._target
        return theirs.rows[subject][1] == ours.rows[subject][1] or bool(
            theirs.marks(subject) & ours.marks(subject)
        )

    def _vouches_for(self, subject: str) -> bool:
        """Whether the target's ledger would show a revocation of the source's template."""
        if made := self._source.made(subject):
            return self._knows_since(made)
        known = self._target.people.get(subject)
        knows_all = self._target_format > 1 and not self._target.whole_since
        return knows_all and known is not None and known.issue in self._source.marks(subject)

    def _knows_since(self, moment: float) -> bool:
        return self.begun is not None and max(self.begun, self._target.whole_since) <= moment
