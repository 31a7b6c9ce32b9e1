"""The scores from which two pictures agree, and from which a picture is a duplicate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from revoca.system import System
from revoca_core.samples import Samples
from revoca_core.thresholds import Calibration

_UNRELATED_AGREE = 0.002  # the share of impostors' scores that count as agreeing
_HONEST_DISAGREE = 0.03  # the largest share of one subject's pairs of pictures that may count as disagreeing
_MOST_PEOPLE = 100


class Levels(NamedTuple):
    """Measured on a run's good pictures. `unrelated` and `duplicate` serve only while it has no thresholds.

    honest: what nearly all pairs of one subject's pictures score. unrelated: what few impostors score.
    """

    honest: float
    unrelated: float
    duplicate: float

    @classmethod
    def of(cls, system: System, samples: Samples, owners: np.ndarray) -> Levels:
        kept = np.isin(owners, np.unique(owners)[:_MOST_PEOPLE])
        _, firsts, owners = np.unique(owners[kept], return_index=True, return_inverse=True)
        samples, people = samples[kept], np.arange(len(firsts))
        own = owners[:, None] == people
        pairs = np.delete(system.scores(samples, system.trial_gallery(samples[firsts], people))[own], firsts)
        honest = np.quantile(pairs, _HONEST_DISAGREE) if len(pairs) else 1
        scores = system.scores(samples, system.trial_gallery(samples, owners))
        impostor = scores[~own] if len(people) > 1 else np.zeros(1)
        unrelated, highest = np.quantile(impostor, [1 - _UNRELATED_AGREE, 1])
        # People whom the network learnt lie unusually far apart, and a newcomer is nearer to all of them.
        duplicate = max(highest, (highest + np.median(scores[own])) / 2)
        return cls(float(honest), float(unrelated), float(duplicate))

    def for_agreement(self, calibration: Calibration | None) -> float:
        """A weak network must not ask for more than honest pictures give, or nobody could enrol."""
        return min(self.honest, calibration.level(_UNRELATED_AGREE) if calibration else self.unrelated)

    def for_duplicates(self, calibration: Calibration | None, enrolled: int) -> float:
        return calibration.for_duplicates(enrolled) if calibration else self.duplicate
