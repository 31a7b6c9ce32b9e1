"""A trial is what a run is measured on: its own split, or another data set, with tokens for its subjects."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from revoca.admission.guard import Guard
from revoca.evaluation.trial_enrolment import TRIAL_ENROLMENTS, RunAsStored
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.splitting import Data
from revoca.pipeline.strangers import Strangers
from revoca.runs.enrolment_images import subjects_by_digest
from revoca.runs.open_run import OpenRun
from revoca.runs.records import calibration_photos, split_in, usable_calibration
from revoca_core.data.datasets import Sample
from revoca_core.data.splits import Split
from revoca_core.protectors.measuring import Enrolled


@dataclass(frozen=True)
class Trial:
    """`enrolled` goes with `subjects`, and `owners` with `probes`. Nothing in the run changes.

    `classes` are the subjects' places in training, or None for other data. `screened` holds, by a subject's
    place, what is left of their vectors where the quality gate refused some.
    """

    pipeline: Pipeline
    split: Split
    subjects: list[str]
    enrolled: Enrolled
    classes: np.ndarray | None
    probes: list[Sample]
    owners: np.ndarray
    trained_on: int  # how many of the split's files the network learnt from
    used: set[str]  # digests of every photo that the run has seen
    taken: set[str]  # names that are no stranger's
    screened: dict[int, np.ndarray]
    refused: int  # enrolment samples, by the quality gate
    threshold: float | None  # of `verify`

    def strangers(self, folder: Data) -> Strangers:
        return Strangers.read(folder, self.pipeline.finder, self.used, self.taken)


def trial(run: OpenRun, data: Data | None = None) -> Trial:
    """The run's own protocol, over those of its subjects that are still enrolled, or the same on `data`."""
    with run.reading() as contents:
        pipeline, rows = run.pipeline(contents), {row.subject: row for row in contents.rows()}
        trained, (_, calibrated_on) = split_in(contents), calibration_photos(contents)
        calibration, refused_keys = usable_calibration(contents), set(contents.state.get("refused", ()))
        stored = RunAsStored(run, pipeline, Guard.read(contents), trained, rows.keys(), refused_keys)
    split, own, vectors, screened, refused = TRIAL_ENROLMENTS[run.scheme.enrolment](stored, data)
    places = {subject: place for place, subject in enumerate(split.dataset.subjects)}
    # A re-issued template may have been learnt from what used to be probes.
    learnt = set(subjects_by_digest(rows.values()))
    relearnt = learnt - set(itertools.compress(split.digests, split.enrols))
    probes = [
        sample
        for sample, enrols, digest in zip(split.dataset.samples, split.enrols, split.digests, strict=True)
        if not enrols and digest not in relearnt
    ]
    tokens = [
        run.token(rows[s].nonce) if own and s in rows else run.token(s.encode(), "trial") for s in places
    ]
    taught = itertools.compress(trained.digests, trained.enrols) if run.learns else ()
    return Trial(
        pipeline,
        split,
        list(places),
        Enrolled(vectors, tokens),
        classes=np.flatnonzero([subject in places for subject in trained.dataset.subjects]) if own else None,
        probes=probes,
        owners=np.array([places[probe.subject] for probe in probes], np.int64),
        trained_on=len(set(split.digests) & set(taught)),
        used={*trained.digests, *split.digests, *learnt, *calibrated_on},
        taken={*rows, *places},
        screened=screened,
        refused=refused,
        threshold=calibration.for_claims() if calibration else None,
    )
