"""Decides claims and searches, from what the vault holds at this moment."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from revoca.pipeline.decisions import Decision, Retake, decide
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import Row, RunContents
from revoca.runs.open_run import OpenRun
from revoca.runs.records import calibration_in
from revoca.runs.search import Match, Search
from revoca_core.data.samples import Samples
from revoca_core.errors import InputError, NotCalibratedError, UnsupportedError
from revoca_core.images.pictures import Picture, name_of
from revoca_core.metrics.thresholds import Calibration
from revoca_core.process import forks
from revoca_core.wording import call, option

_BestMatches = Callable[[Samples], Iterable[Match]]


@forks.postponed()
def verify(run: OpenRun, subject: str, pictures: Sequence[Picture], token: bytes | None) -> list[Decision]:
    with run.reading() as contents:
        pipeline, row = run.pipeline(contents), contents.row(subject)
        threshold = claim_threshold(contents)
    if row.holds_token != bool(token):
        remedy = "holds a token of their own; give it as" if row.holds_token else "holds no token; leave out"
        raise InputError(f"{subject!r} {remedy} {option('token')}")
    if token:  # its probes are encoded here, for no server may learn the projection
        held = vector_scorer(run, pipeline, row, token)
        outcomes = pipeline.outcomes(pictures, lambda some: held(pipeline.vectors(some))[:, 0].tolist())
    else:
        gallery = run.gallery(pipeline, [row])
        outcomes = pipeline.outcomes(
            pictures, lambda some: pipeline.probe_scores(some, gallery)[:, 0].tolist()
        )
    return [
        decide(name_of(picture), subject, threshold, outcome)
        for picture, outcome in zip(pictures, outcomes, strict=True)
    ]


def claim_threshold(contents: RunContents) -> float:
    return _calibration(contents).for_claims()


def vector_scorer(
    run: OpenRun, pipeline: Pipeline, row: Row, held: bytes | None
) -> Callable[[np.ndarray], np.ndarray]:
    """Scores probes' vectors against one row, as (probes, 1). A wrong `held` token scores 0."""
    if not held:
        return run.gallery(pipeline, [row]).score
    nonce, token = run.held(held)
    gallery = pipeline.protector.held_by(token).gallery([row.template], [token])
    return lambda vectors: gallery.score(vectors) * hmac.compare_digest(nonce, row.nonce)


@forks.postponed()
def identify(
    run: OpenRun, pictures: Sequence[Picture], before_scoring: Callable[[], None] = lambda: None
) -> list[Decision]:
    """`before_scoring` is not called for pictures that must all be taken again."""
    if not run.searchable:
        raise UnsupportedError(
            f"{run.vault.location}: its templates cannot be searched, for each takes as long as a claim; "
            f"ask for the name, and use {call('verify')}"
        )
    pipeline, threshold, best_matches = (_by_roster if run.encodes_probes else _by_scoring_everybody)(run)

    def judge(samples: Samples) -> Iterable[Match]:
        before_scoring()
        return best_matches(samples)

    decisions = []
    for picture, found in zip(pictures, pipeline.outcomes(pictures, judge), strict=True):
        if isinstance(found, Retake):
            decisions.append(decide(name_of(picture), None, threshold, found))
        else:
            subject = found.subject if found.score >= threshold else None
            decisions.append(decide(name_of(picture), subject, threshold, found.score))
    return decisions


def _by_roster(run: OpenRun) -> tuple[Pipeline, float, _BestMatches]:
    """No transaction is open while the probes are encoded and ranked."""
    with run.with_roster() as (contents, roster):
        roster.require_intact(contents)
        pipeline, threshold = run.pipeline(contents), _calibration(contents).for_search(len(roster))

    def rows_of(subjects: Iterable[str]) -> list[Row]:
        with run.reading() as current:
            return current.rows_of(subjects)

    search = Search(roster, rows_of, partial(run.gallery, pipeline))
    return pipeline, threshold, lambda samples: search.best_matches(pipeline.vectors(samples))


def _by_scoring_everybody(run: OpenRun) -> tuple[Pipeline, float, _BestMatches]:
    with run.reading() as contents:
        pipeline, rows = run.pipeline(contents), [row for row in contents.rows() if not row.holds_token]
        threshold = _calibration(contents).for_search(len(rows))
    gallery = run.gallery(pipeline, rows)
    return (
        pipeline,
        threshold,
        lambda some: (Match.best(rows, s) for s in pipeline.probe_scores(some, gallery)),
    )


def _calibration(contents: RunContents) -> Calibration:
    if calibration := calibration_in(contents):
        return calibration
    raise NotCalibratedError(f"the run has no thresholds, so it accepts nobody; run {call('calibrate')}")
