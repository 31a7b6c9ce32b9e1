"""Decides claims and searches, from what the vault holds at this moment."""

from __future__ import annotations

from collections.abc import Sequence

from revoca.pipeline.decisions import Decision, Retake, decide
from revoca.runs.contents import RunContents
from revoca.runs.open_run import OpenRun
from revoca.runs.records import calibration_in
from revoca_core.errors import NotCalibratedError
from revoca_core.images.pictures import Picture, name_of
from revoca_core.metrics.thresholds import Calibration
from revoca_core.process import forks
from revoca_core.wording import call


@forks.postponed()
def verify(run: OpenRun, subject: str, pictures: Sequence[Picture]) -> list[Decision]:
    with run.reading() as contents:
        pipeline, row = run.pipeline(contents), contents.row(subject)
        threshold = _calibration(contents).for_claims()
    gallery = pipeline.protector.gallery([row.template], [run.token(row.nonce)])
    return [
        decide(name_of(picture), subject, threshold, found if isinstance(found, Retake) else found.item())
        for picture, found in zip(pictures, pipeline.outcomes(pictures, gallery), strict=True)
    ]


@forks.postponed()
def identify(run: OpenRun, pictures: Sequence[Picture]) -> list[Decision]:
    with run.reading() as contents:
        pipeline, roster = run.pipeline(contents), run.roster(contents)
        threshold = _calibration(contents).for_search(len(roster.subjects))
    decisions = []
    for picture, found in zip(pictures, pipeline.outcomes(pictures, *roster.blocks.values()), strict=True):
        if isinstance(found, Retake):
            decisions.append(decide(name_of(picture), None, threshold, found))
        else:
            best = float(found.max(initial=0))
            subject = roster.subjects[found.argmax()] if best >= threshold else None
            decisions.append(decide(name_of(picture), subject, threshold, best))
    return decisions


def _calibration(contents: RunContents) -> Calibration:
    if calibration := calibration_in(contents):
        return calibration
    raise NotCalibratedError(f"the run has no thresholds, so it accepts nobody; run {call('calibrate')}")
