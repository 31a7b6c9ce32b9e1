"""Enrols a whole folder with an encoder that comes ready, by the same checks as one subject at a time."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from revoca.admission.checks import grouped_advice, refuse_mixed
from revoca.admission.guard import Guard
from revoca.admission.newcomers import DUPLICATE, refuse_duplicate, with_newcomer
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import Row
from revoca.runs.open_run import OpenRun
from revoca.runs.roster import Roster
from revoca.runs.search import Search
from revoca_core.data.datasets import Sample
from revoca_core.data.splits import owners_of
from revoca_core.errors import RefusedError
from revoca_core.metrics.site_thresholds import SiteScores, SiteThresholds
from revoca_core.wording import call

log = logging.getLogger("revoca")

_SUBJECTS_AT_ONCE = 64


@dataclass
class FolderEnrolment:
    """Nothing is written. `rows`, `site` and `refused`, which holds samples' keys, are the result."""

    run: OpenRun
    pipeline: Pipeline
    guard: Guard
    thresholds: SiteThresholds | None
    rows: dict[str, Row] = field(default_factory=dict)
    site: SiteScores = field(default_factory=SiteScores)
    refused: list[str] = field(default_factory=list)

    def enrol(self, samples: list[Sample]) -> None:
        """Leaves out poor pictures, and subjects whose pictures disagree or match somebody."""
        roster, gallery_of = (
            Roster(self.pipeline.protector, self.run.token),
            partial(self.run.gallery, self.pipeline),
        )
        search = Search(roster, lambda names: [self.rows[name] for name in names], gallery_of)
        for good, vectors in self._good_pictures(samples):
            try:
                row = self._admitted(search, good, vectors)
            except RefusedError as refusal:
                remedy = f"; {call('enroll')} takes those options, a subject at a time" * (
                    refusal.reason == DUPLICATE
                )
                log.warning("Not enrolled, %r: %s%s", good[0].subject, refusal, remedy)
                self.refused += [sample.key for sample in good]
            else:
                if self.pipeline.protector.searchable:
                    roster.put({len(self.rows): row})
                self.rows[row.subject] = row

    def _admitted(self, search: Search, good: list[Sample], vectors: np.ndarray) -> Row:
        subject, levels = good[0].subject, self.guard.levels
        in_force = self.thresholds and self.thresholds.at_site(self.site)
        if levels:
            pictures = [sample.picture for sample in good]
            refuse_mixed(self.pipeline, vectors, pictures, partial(levels.for_agreement, in_force))
        if levels and self.pipeline.protector.searchable:
            refuse_duplicate(search, subject, vectors, levels.for_duplicates(in_force, len(self.rows)))
            self.site = with_newcomer(self.site, search, vectors, (), in_force)
        nonce = self.run.nonce(subject)
        return Row(subject, nonce, self.pipeline.protector.enrol(vectors, self.run.token(nonce)))

    def _good_pictures(self, samples: list[Sample]) -> Iterator[tuple[list[Sample], np.ndarray]]:
        """Those of each subject who has any, with their vectors."""
        from tqdm import tqdm

        groups = [list(group) for _, group in itertools.groupby(samples, lambda sample: sample.subject)]
        with tqdm(total=len(samples), desc="enrolling", unit="sample", disable=None, leave=False) as bar:
            for start in range(0, len(groups), _SUBJECTS_AT_ONCE):
                some = list(itertools.chain(*groups[start : start + _SUBJECTS_AT_ONCE]))
                read, retakes = self.pipeline.read_familiar([sample.picture for sample in some])
                owners, vectors = owners_of(some)[1], self.pipeline.vectors(read)
                advice = {index: retake.advice for index, retake in retakes.items()}
                if not self.run.settings["repeatable"]:
                    advice |= self.guard.gate.objections(read, owners, vectors)
                for line in grouped_advice({some[i].key: advice[i] for i in sorted(advice)}, len(advice)):
                    log.warning("Not enrolled from %s", line)
                self.refused += [some[index].key for index in advice]
                passed = ~np.isin(np.arange(len(some)), list(advice))
                for owner in np.unique(owners[passed]):
                    own = passed & (owners == owner)
                    yield list(itertools.compress(some, own)), vectors[own]
                bar.update(len(some))
