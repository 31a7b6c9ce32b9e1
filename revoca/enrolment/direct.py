"""Enrolment with an encoder that serves anybody: a template is made from the subject's vectors, at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from revoca.admission.checks import read_good_pictures, refuse_duplicate, refuse_mixed
from revoca.admission.guard import Guard
from revoca.admission.score_levels import ScoreLevels
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import Row, RunContents
from revoca.runs.open_run import OpenRun
from revoca.runs.records import usable_calibration
from revoca.training.impostor_claims import OnEachOther
from revoca_core.images.pictures import Picture
from revoca_core.process import forks
from revoca_core.wording import option

if TYPE_CHECKING:
    from revoca.training.enrolment_method import EnrolmentMethod
    from revoca_core.data.datasets import Sample
    from revoca_core.data.samples import Samples
    from revoca_core.data.splits import Split
    from revoca_core.data.training_set import TrainingSet
    from revoca_core.metrics.thresholds import Calibration


class DirectEnrolment:
    claims = OnEachOther()

    @forks.postponed()
    def enrol(
        self, run: OpenRun, subject: str, pictures: Sequence[Picture], replace: bool, allow_duplicate: bool
    ) -> None:
        with run.reading() as contents:
            pipeline = run.pipeline(contents)
            contents.require_free(subject, replace)
            guard, calibration = Guard.read(contents), usable_calibration(contents)
        if guard is None:
            from revoca.admission.guard_fitting import guard_of

            guard = guard_of(run, pipeline, self.score_levels)
        vectors = pipeline.vectors(read_good_pictures(pipeline, guard.gate, pictures))
        levels = guard.levels
        assert levels
        refuse_mixed(pipeline, vectors, pictures, partial(levels.for_agreement, calibration))
        nonce = run.nonce(subject)
        template = pipeline.protector.enrol(vectors, run.token(nonce))

        def check(contents: RunContents) -> None:
            contents.require_free(subject, replace)
            if not allow_duplicate:
                roster = run.roster(contents, without=subject)
                threshold = levels.for_duplicates(usable_calibration(contents), len(roster.subjects))
                refuse_duplicate(roster, vectors, threshold)

        if not guard.stored:  # a refusal leaves a run in the format that it has
            with run.reading() as contents:
                check(contents)
        guard.keep(run)
        # The search and the write share a transaction, so a parallel enrolment sees this one.
        with run.writing() as contents:
            check(contents)
            contents.put([Row(subject, nonce, template)])

    def may_learn(self, good: np.ndarray) -> np.ndarray:
        return np.ones_like(good)

    def enrol_learnt(
        self, pipeline: Pipeline, calibration: Calibration | None, data: TrainingSet, rows: Sequence[Row]
    ) -> list[Row]:
        templates = pipeline.templates(data.samples, data.owners, data.tokens)
        return [Row(row.subject, row.nonce, template) for row, template in zip(rows, templates, strict=True)]

    def score_levels(self, pipeline: Pipeline, samples: Samples, owners: np.ndarray) -> ScoreLevels:
        return ScoreLevels.of(pipeline, samples, owners)

    def learnt_samples(self, rows: Sequence[Row], split: Split) -> list[Sample]:
        remaining = split.remaining({row.subject for row in rows})
        return remaining.checked(f"calibrate with {option('strangers')}").enrolment


METHOD: EnrolmentMethod = DirectEnrolment()
