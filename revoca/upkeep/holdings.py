"""What two copies of one run each hold, and what stands when one is written over the other.

Either may be the older. Whatever one of them has withdrawn stays so, and all else that either holds is kept.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from revoca.ledger import api_keys, attempts, events, people
from revoca.ledger.event_chain import Head
from revoca.ledger.people import Person
from revoca.ledger.sealed_ledger import SealedLedger
from revoca.upkeep.forgetting import marks_of_name

_LATEST_COUNTS = (*attempts.KINDS, events.RETENTION)  # of two such entries, by their "at"


@dataclass(frozen=True)
class Holdings:
    """`samples` is None where the run's split cannot be read. The ledger knows all since it was `begun`."""

    rows: Mapping[str, tuple[Any, ...]]
    samples: Mapping[str, str] | None
    people: Mapping[str, Person]
    revoked: set[str]
    forgotten: set[str]
    sealed: Mapping[str, Mapping[str, dict[str, Any]]]
    begun: float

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
            head.begun if head else math.inf,
        )

    def made(self, subject: str) -> float:
        return (subject in self.people and self.people[subject].made) or -math.inf

    def names_among(self, marks: set[str]) -> set[str]:
        samples = self.samples or {}
        return {
            name
            for name in {*self.rows, *self.people, *samples}
            if marks and marks & marks_of_name(self.rows.get(name), self.people.get(name), samples.get(name))
        }

    def rows_not_among(self, marks: set[str]) -> dict[str, tuple[Any, ...]]:
        return {
            n: row for n, row in self.rows.items() if not marks & people.marks_of(row, self.people.get(n))
        }


class Merger:
    """`source` is written over `target`. The target's rows of the `usable` suit the source's model.

    A `target` of format 1 may have been changed by a release that kept no ledger.
    """

    def __init__(self, source: Holdings, target: Holdings, usable: set[str], of_format_1: bool) -> None:
        self._source, self._target, self._of_format_1 = source, target, of_format_1
        self.revoked, self.forgotten = source.revoked | target.revoked, source.forgotten | target.forgotten
        withdrawn = self.revoked | self.forgotten
        lapsed = {*(source.samples or ())} - {*target.samples} if target.samples is not None else set()
        gone_there, gone_here = source.names_among(self.forgotten), target.names_among(self.forgotten)

        theirs = {n: row for n, row in source.rows_not_among(withdrawn).items() if n not in gone_there}
        ours = {n: row for n, row in target.rows_not_among(withdrawn).items() if n not in gone_here}
        self.in_doubt = [name for name in theirs if name not in ours and not self._vouches_for(name)]
        """Missing from the target, whose ledger cannot tell whether they were revoked."""
        theirs = {name: theirs[name] for name in theirs.keys() - self.in_doubt}
        newer = {name for name in ours if name not in theirs or target.made(name) > source.made(name)}
        self.lost = [name for name in ours if name in newer and name not in usable]
        self.kept = [name for name in ours if name in newer and name in usable]
        taken = [name for name in source.rows if name in theirs and name not in newer]
        rows = {name: theirs[name] for name in taken} | {name: ours[name] for name in self.kept}
        self.rows = [rows[name] for name in {**source.rows, **target.rows} if name in rows]
        self.left_out = sorted(source.rows.keys() - {*rows, *gone_there, *self.in_doubt, *self.lost})

        known = {name: one for name, one in target.people.items() if name not in gone_here}
        for name, person in source.people.items():
            if name in known and name in theirs and name not in newer:
                known[name] = person._replace(salt=known[name].salt)
            elif name not in known and name not in gone_there and (name in rows or self._vouches_for(name)):
                known[name] = person
        self.people = list(known.values())
        self.out_of_split = gone_there | lapsed
        self.erased = gone_here - known.keys() - rows.keys()

    def sealed_entries(self) -> dict[str, dict[str, dict[str, Any]]]:
        theirs, ours = self._source.sealed, self._target.sealed
        keys = {
            digest: key for digest, key in theirs[api_keys.KIND].items() if self._knows_since(key["made"])
        }
        keys = {
            digest: key
            for digest, key in (keys | {**ours[api_keys.KIND]}).items()
            if digest not in self.revoked
        }
        merged = {api_keys.KIND: keys}
        for kind in _LATEST_COUNTS:
            oldest_first = sorted(
                [*theirs[kind].items(), *ours[kind].items()], key=lambda pair: pair[1]["at"]
            )
            merged[kind] = dict(oldest_first)
        return merged

    def _vouches_for(self, subject: str) -> bool:
        """Whether the target's ledger would show a revocation of the source's template."""
        if (made := self._source.made(subject)) > -math.inf:
            return self._knows_since(made)
        known, theirs = self._target.people.get(subject), self._source
        marks = people.marks_of(theirs.rows.get(subject), theirs.people.get(subject))
        return not self._of_format_1 and known is not None and known.issue in marks

    def _knows_since(self, time: float) -> bool:
        return self._target.begun <= time or (self._of_format_1 and self._target.begun == math.inf)
