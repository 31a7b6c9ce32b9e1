"""Finds the subjects whom a network that retrains has failed to learn."""

from __future__ import annotations

from collections.abc import Sequence

from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import Row
from revoca_core.data.training_set import TrainingSet
from revoca_core.metrics.thresholds import Calibration


def locked_out(
    pipeline: Pipeline, data: TrainingSet, rows: Sequence[Row], calibration: Calibration | None
) -> list[str]:
    """Who is turned away with every one of their own enrolment samples. One wrong bit of a code is enough.

    `rows` go with `data.tokens`. Where there is no threshold, any match counts.
    """
    threshold = calibration.for_claims() if calibration and calibration.supports(calibration.far) else 0

    def gets_in(owner: int) -> bool:
        gallery = pipeline.protector.gallery([rows[owner].template], [data.tokens[owner]])
        own = data.samples[data.owners == owner]
        scores = (pipeline.scores(sample, gallery).item() for sample in own.chunks(1))
        return any(score > 0 and score >= threshold for score in scores)

    return [row.subject for owner, row in enumerate(rows) if not gets_in(owner)]
