"""Enrolment with an encoder that serves anybody: a template is made from the subject's vectors, at once."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from revoca.admission.checks import refuse_mixed, vectors_of_good_pictures
from revoca.admission.guard import Guard
from revoca.admission.newcomers import refuse_duplicate, with_newcomer
from revoca.admission.request import EnrolmentRequest
from revoca.admission.score_levels import ScoreLevels
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import Row, RunContents
from revoca.runs.open_run import OpenRun
from revoca.runs.records import site_scores_in, store_site_scores, usable_calibration
from revoca.runs.roster import Roster
from revoca.runs.search import Search
from revoca.training.impostor_claims import OnEachOther
from revoca_core.errors import InputError, NotCalibratedError, TamperedError
from revoca_core.process import forks
from revoca_core.protectors.protector import Protector
from revoca_core.wording import call, option

if TYPE_CHECKING:
    from revoca.training.enrolment_method import EnrolmentMethod
    from revoca_core.data.datasets import Sample
    from revoca_core.data.samples import Samples
    from revoca_core.data.splits import Split
    from revoca_core.data.training_set import TrainingSet
    from revoca_core.metrics.site_thresholds import SiteScores
    from revoca_core.metrics.thresholds import Calibration


class DirectEnrolment:
    claims = OnEachOther()

    @forks.postponed()
    def enrol(self, run: OpenRun, request: EnrolmentRequest) -> None:
        subject, pictures = request.subject, request.pictures
        with run.reading() as contents:
            pipeline = run.pipeline(contents)
            _require_free(contents, request)
            guard, calibration = Guard.read(contents), usable_calibration(contents)
            protector = _protector_for(request, pipeline.protector, contents)
        if guard is None:
            from revoca.admission.guard_fitting import guard_of

            guard = guard_of(run, pipeline, self.score_levels)
        if not (levels := guard.levels):
            raise NotCalibratedError(
                f"{run.vault.location}: enrols nobody until it can tell people apart; run "
                + call("calibrate", strangers="DIR")
            )
        vectors = vectors_of_good_pictures(pipeline, guard.gate, pictures)
        refuse_mixed(pipeline, vectors, pictures, partial(levels.for_agreement, calibration))
        if request.token:
            nonce, token = run.held(request.token)
            protector = protector.held_by(token)
        else:
            token = run.token(nonce := run.nonce(subject))
        row = Row(subject, nonce, protector.enrol(vectors, token))
        if request.allow_duplicate or not protector.searchable:
            guard.keep(run)
            with run.writing() as contents:
                _require_free(contents, request)
                contents.enrol(row)
            return

        def check(contents: RunContents, roster: Roster) -> SiteScores | None:
            """Gives the site's scores with this subject's, if those are new impostor scores."""
            reissued, in_force = _require_free(contents, request), usable_calibration(contents)
            roster.require_intact(contents, without=subject)
            search = Search(roster, contents.rows_of, partial(run.gallery, pipeline))
            refuse_duplicate(
                search, subject, vectors, levels.for_duplicates(in_force, len(roster) - reissued)
            )
            if reissued or request.token or subject in trained_on:
                return None
            return with_newcomer(site_scores_in(contents), search, vectors, trained_on, in_force)

        trained_on = run.trained_on
        if not guard.stored:  # a refusal leaves a run in the format that it has
            with run.with_roster() as (contents, roster):
                check(contents, roster)
        guard.keep(run)
        # The search and the write share a transaction, so a parallel enrolment sees this one.
        with run.with_roster(write=True) as (contents, roster):
            if site := check(contents, roster):
                store_site_scores(contents, site)
            contents.enrol(row)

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


def _require_free(contents: RunContents, request: EnrolmentRequest) -> bool:
    """`require_free`. It also keeps a re-issue from putting a token holder back within the key's reach."""
    enrolled = contents.require_free(request.subject, request.replace)
    if not request.token and contents.holds_token(request.subject):
        raise InputError(
            f"{request.subject!r} holds a token of their own; add {option('token_out')} for a new one, or "
            "revoke them first if they are to have none"
        )
    return enrolled


def _protector_for(request: EnrolmentRequest, protector: Protector, contents: RunContents) -> Protector:
    """A re-issue keeps the subject's own length, unless it names another."""
    if request.bits is not None:
        return protector.for_subject(request.bits)
    with contextlib.suppress(TamperedError):  # a damaged row is mended by a re-issue
        for row in contents.rows_of([request.subject]):
            return protector.behind(row.template)
    return protector
