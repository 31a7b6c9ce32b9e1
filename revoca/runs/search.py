"""A search: the roster says who is worth comparing, and their rows are scored exactly."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import Row
from revoca.runs.open_run import OpenRun
from revoca.runs.roster import Roster
from revoca_core.protectors.measuring import Gallery


class Match(NamedTuple):
    """Whom a probe resembles most. `subject` is None if nobody is enrolled."""

    subject: str | None
    score: float

    @classmethod
    def best(cls, rows: Sequence[Row], scores: np.ndarray) -> Match:
        return cls(rows[int(scores.argmax())].subject, float(scores.max())) if rows else cls(None, 0.0)


@dataclass(frozen=True)
class Search:
    """`rows_of` gives the present rows of those subjects who are enrolled."""

    roster: Roster
    rows_of: Callable[[Iterable[str]], list[Row]]
    gallery_of: Callable[[Sequence[Row]], Gallery]

    @classmethod
    def among(cls, run: OpenRun, pipeline: Pipeline, rows: Sequence[Row]) -> Search:
        """A search of these rows, and not of the vault."""
        roster, by_name = Roster(pipeline.protector, run.token), {row.subject: row for row in rows}
        roster.put(dict(enumerate(rows)))
        return cls(roster, lambda names: [by_name[name] for name in names], partial(run.gallery, pipeline))

    def best_matches(self, vectors: np.ndarray) -> Iterator[Match]:
        shortlists = self.roster.shortlists(vectors)
        present = {row.subject: row for row in self.rows_of(dict.fromkeys(itertools.chain(*shortlists)))}
        for probe, names in zip(vectors, shortlists, strict=True):
            rows = [present[name] for name in names if name in present]
            yield Match.best(rows, self.gallery_of(rows).score(probe[None])[0])

    def nearest(self, vectors: np.ndarray, without: str) -> tuple[list[str], np.ndarray]:
        """`scores` against everybody who is among the best for any of these probes."""
        return self.scores(vectors, sorted({*itertools.chain(*self.roster.shortlists(vectors))} - {without}))

    def scores(self, vectors: np.ndarray, subjects: Iterable[str]) -> tuple[list[str], np.ndarray]:
        """Those of the subjects who are enrolled, and the scores against them, (probes, subjects)."""
        rows = self.rows_of(subjects)
        return [row.subject for row in rows], self.gallery_of(rows).score(vectors)
