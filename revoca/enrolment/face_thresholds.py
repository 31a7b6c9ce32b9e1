"""The thresholds that a new face run starts with."""

from __future__ import annotations

import dataclasses
import json

import numpy as np

from revoca.admission.score_levels import ScoreLevels
from revoca.pipeline.pipeline import Pipeline, by_owner
from revoca.pipeline.strangers import Strangers
from revoca.training.impostor_claims import OnEachOther
from revoca_core.data.samples import Samples
from revoca_core.data.splits import Split, owners_of
from revoca_core.faces.gate import FaceGate
from revoca_core.faces.recipe import FaceRecipe
from revoca_core.faces.scheme import SCHEME
from revoca_core.faces.sface import SHIPPED
from revoca_core.metrics.site_thresholds import Margins, SiteThresholds
from revoca_core.protectors.units import unit_length

_MOST_SUBJECTS = 500  # that are calibrated on
_SURELY_ONE_PERSON = 0.6  # a cosine of SFace's that hardly one impostor in a million reaches


def first_thresholds(
    recipe: FaceRecipe, pipeline: Pipeline, gate: FaceGate, split: Split, strangers: Strangers | None
) -> tuple[SiteThresholds | None, ScoreLevels | None]:
    """From the strangers, or else the shipped ones, or else from the subjects, whom the encoder never saw."""
    levels = None
    if recipe == FaceRecipe():
        shipped = json.loads((SHIPPED / "sface_thresholds.json").read_bytes())
        levels = ScoreLevels(**shipped["levels"])
        if not strangers:
            return SiteThresholds(**shipped["calibration"], margins=Margins(**shipped["margins"])), levels
    samples, owners = (strangers.samples, strangers.owners) if strangers else _trusted(pipeline, gate, split)
    if not len(owners):
        return None, None
    scores, source = (
        OnEachOther().scores(pipeline, (), samples, owners),
        "strangers" if strangers else "enrolled subjects",
    )
    thresholds = SiteThresholds.of(scores, int(owners.max()) + 1, source)
    return dataclasses.replace(thresholds, far=SCHEME.far), levels or ScoreLevels.of(
        pipeline, samples, owners
    )


def _trusted(pipeline: Pipeline, gate: FaceGate, split: Split) -> tuple[Samples, np.ndarray]:
    """The first subjects' pictures, less the poor ones and those that SFace takes for another subject's.

    The scores of one person under two names would pass for an impostor's, and lock everybody out.
    """
    some = split.of_subjects(set(split.dataset.subjects[:_MOST_SUBJECTS])).enrolment
    samples, owners = pipeline.read([sample.files for sample in some]), owners_of(some)[1]
    vectors, kept = pipeline.vectors(samples), samples.usable.copy()
    kept[list(gate.objections(samples, owners, vectors))] = False
    if kept.any():
        seen, own = (
            gate.as_sface_sees(samples[kept], vectors[kept]),
            np.unique(owners[kept], return_inverse=True)[1],
        )
        means = np.stack([group.mean(axis=0) for group in by_owner(seen, own)])
        alike = unit_length(seen) @ unit_length(means).T >= _SURELY_ONE_PERSON
        kept[kept] = ~(alike & (own[:, None] != np.arange(len(means)))).any(axis=1)
    return samples[kept], np.unique(owners[kept], return_inverse=True)[1]
