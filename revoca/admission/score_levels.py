"""The scores from which two pictures agree, and from which a picture is a duplicate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from revoca.pipeline.pipeline import Pipeline
from revoca_core.data.samples import Samples
from revoca_core.metrics.thresholds import Calibration

# These are for two groups of pictures of equal size, and for one that the other outnumbers five times.
_OUTNUMBERED = (1, 5)
_UNRELATED_AGREE = (0.008, 0.03)  # the share of impostors' scores that count as agreeing
_HONEST_DISAGREE = (0.03, 0.006)  # the largest share of one subject's pairs that may count as disagreeing
_MOST_PEOPLE = 100


class ScoreLevels(NamedTuple):
    """Measured on a run's good pictures. `unrelated` and `duplicate` serve only while it has no thresholds.

    honest: what nearly all pairs of one subject's pictures score. unrelated: what few impostors score.
    """

    honest: list[float]
    unrelated: float
    duplicate: float

    @classmethod
    def of(cls, pipeline: Pipeline, samples: Samples, owners: np.ndarray) -> ScoreLevels:
        """From samples that have passed the gate."""
        kept = np.isin(owners, np.unique(owners)[:_MOST_PEOPLE])
        _, firsts, owners = np.unique(owners[kept], return_index=True, return_inverse=True)
        samples, people = samples[kept], np.arange(len(firsts))
        own = owners[:, None] == people
        pairs = np.delete(
            pipeline.scores(samples, pipeline.calibration_gallery(samples[firsts], people))[own], firsts
        )
        honest = np.quantile(pairs if len(pairs) else [1], _HONEST_DISAGREE)
        scores = pipeline.scores(samples, pipeline.calibration_gallery(samples, owners))
        impostor = scores[~own] if len(people) > 1 else np.zeros(1)
        unrelated, highest = np.quantile(impostor, [1 - _UNRELATED_AGREE[0], 1])
        # People whom the network learnt lie unusually far apart, and a newcomer is nearer to all of them.
        duplicate = max(highest, (highest + np.median(scores[own])) / 2)
        return cls(honest.tolist(), float(unrelated), float(duplicate))

    def for_agreement(self, calibration: Calibration | None, outnumbered: float) -> float:
        """For pictures that the rest outnumber so many times. The fewer they are, the less they can add.

        A weak network must not ask for more than honest pictures give, or nobody could enrol.
        """
        rate, honest = (
            float(np.interp(outnumbered, _OUTNUMBERED, x)) for x in (_UNRELATED_AGREE, self.honest)
        )
        return min(honest, calibration.level(rate) if calibration else self.unrelated)

    def for_duplicates(self, calibration: Calibration | None, enrolled: int) -> float:
        return calibration.for_search(enrolled) if calibration else self.duplicate
