"""Finds the subjects whom a network that retrains has failed to learn."""

from __future__ import annotations

from collections.abc import Sequence

from revoca.system import System
from revoca_core.scheme import TrainingSet
from revoca_core.store import Row
from revoca_core.thresholds import Calibration


def locked_out(
    system: System, data: TrainingSet, rows: Sequence[Row], calibration: Calibration | None
) -> list[str]:
    """Who is turned away with every one of their own enrolment samples. One wrong bit of a code is enough.

    `rows` go with `data.tokens`. Where there is no threshold, any match counts.
    """
    threshold = calibration.for_claims() if calibration and calibration.supports(calibration.far) else 0

    def gets_in(owner: int) -> bool:
        gallery = system.protector.gallery([rows[owner].template], [data.tokens[owner]])
        own = data.samples[data.owners == owner]
        scores = (system.scores(sample, gallery).item() for sample in own.chunks(1))
        return any(score > 0 and score >= threshold for score in scores)

    return [row.subject for owner, row in enumerate(rows) if not gets_in(owner)]
