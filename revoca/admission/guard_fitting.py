"""Fits a guard for a run that has none, or a better one, to the good pictures that are at hand."""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from revoca.admission.guard import Guard
from revoca.admission.score_levels import ScoreLevels
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.reading import require_same_parts
from revoca.runs.enrolment_images import samples_in
from revoca.runs.open_run import OpenRun
from revoca.runs.records import calibration_photos, split_in
from revoca_core.data.datasets import Sample, scan
from revoca_core.data.samples import Samples
from revoca_core.data.splits import owners_of
from revoca_core.errors import InputError, NotCalibratedError
from revoca_core.metrics.thresholds import FEWEST_PEOPLE
from revoca_core.paths import Place
from revoca_core.quality.gate import MOST_REGIONS, QualityGate
from revoca_core.wording import call

log = logging.getLogger("revoca")

MeasureLevels = Callable[[Pipeline, Samples, np.ndarray], ScoreLevels | None]


def guard_of(
    run: OpenRun,
    pipeline: Pipeline,
    levels: MeasureLevels,
    folder: Place | None = None,
    *,
    improve: bool = False,
) -> Guard:
    """The stored guard, or else a new one from the run's pictures and those in `folder`. It writes nothing.

    With `improve`, a gate from few people is fitted again if there are more now, and one from stand-ins if
    there are other stand-ins or the training images are back.

    Raises:
        NotCalibratedError: The run has no gate, and too few pictures are left to fit one to.
    """
    with run.reading() as contents:
        old = Guard.read(contents)
    fitted_to = old.gate.people if old and isinstance(old.gate, QualityGate) else math.inf
    if old and not (improve and (old.from_stand_ins or fitted_to < FEWEST_PEOPLE)):
        return old
    pictures, lost_from, complete = _good_pictures(run, pipeline, folder)
    if old and old.from_stand_ins and lost_from and not folder:
        return old
    samples, owners = _familiar(pipeline, pictures)
    people = len(np.unique(owners))
    enough = people >= (1 if complete else FEWEST_PEOPLE)
    if old and not (enough if old.from_stand_ins else people > fitted_to):
        return old
    if not old and not enough:
        raise NotCalibratedError(
            f"{run.vault.location}: enrols nobody until it has a quality gate, and the training images in "
            f"{lost_from or 'its data'} are gone or changed; put them back, or run "
            f"{call('calibrate', strangers='DIR')} on good pictures of {FEWEST_PEOPLE} or more people"
        )
    from revoca_core.quality.gate_fitting import fit_gate

    log.info("Fitting the quality gate to %d pictures of %d people", len(owners), people)
    gate = fit_gate(samples, owners, len(pipeline.finder.layout.parts))
    good = gate.passes(samples, owners)
    return Guard(gate, levels(pipeline, samples[good], owners[good]), bool(folder and lost_from))


def _good_pictures(
    run: OpenRun, pipeline: Pipeline, folder: Place | None
) -> tuple[list[Sample], Path | None, bool]:
    """The training images that are left, and strangers' photos.

    Also gives the data's folder if images are lost from it, and whether `folder` holds those. The images of
    revoked subjects are expected to be gone.
    """
    with run.reading() as contents:
        split, enrolled = split_in(contents), set(contents.tables.subjects())
        learnt_later = {digest: sample for sample, digest in samples_in(contents.intact_rows())}
        strangers, calibrated_on = calibration_photos(contents)
    listed = zip(split.digests, split.dataset.samples, split.enrols, strict=True)
    known = {digest: sample for digest, sample, enrols in listed if enrols} | learnt_later
    good = {digest: sample for digest, sample in known.items() if sample.holds(digest)}
    needed = {digest for digest, sample in known.items() if sample.subject in enrolled} or set(known)
    lost_from = None if needed <= good.keys() else split.dataset.root
    if folder:
        require_same_parts(pipeline.finder, dataset := scan(folder))
        good |= {sample.digest(): sample for sample in dataset.samples}
    elif strangers and Path(strangers).is_dir():
        with contextlib.suppress(InputError):  # the folder may hold anything by now
            good |= {d: s for s in scan(strangers).samples if (d := s.digest()) in calibrated_on}
    return list(good.values()), lost_from, needed <= good.keys()


def _familiar(pipeline: Pipeline, good: Sequence[Sample]) -> tuple[Samples, np.ndarray]:
    """Those of the samples that pass the texture test, or an even share of many, with their owners."""
    some = good[:: 1 + len(good) * pipeline.finder.layout.regions // (MOST_REGIONS + 1)]
    samples = pipeline.read([sample.files for sample in some])
    kept = np.array([ok for chunk in samples.chunks() for ok in pipeline.familiar(chunk)], bool)
    return samples[kept], owners_of(some)[1][kept]
