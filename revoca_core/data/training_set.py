"""What a network is trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from revoca_core.data.samples import Layout, Samples


@dataclass(frozen=True)
class TrainingSet:
    """Enrolment samples, with each one's subject as an index into `tokens`."""

    samples: Samples
    owners: np.ndarray
    tokens: Sequence[bytes]
    layout: Layout
    seed: int

    def only(self, kept: np.ndarray) -> TrainingSet:
        """The samples where `kept` is true, and the subjects who have any, numbered afresh."""
        subjects, owners = np.unique(self.owners[kept], return_inverse=True)
        return TrainingSet(
            self.samples[kept], owners, [self.tokens[s] for s in subjects], self.layout, self.seed
        )
