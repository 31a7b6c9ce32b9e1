"""Where people's features lie at large, as a Gaussian over their directions."""

from __future__ import annotations

import logging
import math
from typing import NamedTuple

import numpy as np

from revoca_core.protectors.units import unit_length

_FEWEST_FOR_A_MEAN = 30  # people
_SAMPLES_A_VALUE = 3
_LEAST_VARIANCE = 0.05  # of the mean variance
_LONGEST_COMMON_PART = 0.5  # of unit vectors. That of SFace's is 0.3.


def common_part(vectors: np.ndarray, people: float = math.inf) -> np.ndarray | None:
    """The mean of the unit vectors, if it is too long to be left in them, as where all values are positive.

    A template from many samples would then lie near everybody, and accept strangers above the stated rate.
    """
    mean = unit_length(vectors).mean(axis=0)
    if mean @ mean - 1 / people <= _LONGEST_COMMON_PART**2:
        return None
    logging.getLogger("revoca").info("The vectors share much of their direction, so their mean is taken away")
    return mean


class Population(NamedTuple):
    """mean: (length,). axes: (length, axes), orthonormal. deviations: (axes,)."""

    mean: np.ndarray
    axes: np.ndarray
    deviations: np.ndarray

    @classmethod
    def uniform(cls, length: int) -> Population:
        """One in which every direction is as likely as any other."""
        return cls(np.zeros(length), np.eye(length), np.full(length, length**-0.5))

    @classmethod
    def fit(cls, features: np.ndarray, people: int) -> Population:
        """From (samples, units, length). Statistics of few people would give those people away.

        So a mean takes 30 people. Axes take as many people as a vector has values, and three times as many
        samples. An axis along which hardly anybody varies is left out, for it would tell a real vector from a
        guess.
        """
        rows = unit_length(features[~np.isnan(features[..., 0])]).astype(float)
        length = rows.shape[1]
        if people < _FEWEST_FOR_A_MEAN:
            return cls.uniform(length)
        if people < length or len(rows) < _SAMPLES_A_VALUE * length:
            return cls.uniform(length)._replace(mean=rows.mean(axis=0))
        variances, axes = np.linalg.eigh(np.cov(rows.T))
        kept, shrinkage = variances >= _LEAST_VARIANCE * variances.mean(), length / (length + len(rows))
        variances = (1 - shrinkage) * variances + shrinkage * variances.mean()
        return cls(rows.mean(axis=0), axes[:, kept], np.sqrt(variances[kept] + 1e-20))

    def whitened(self, features: np.ndarray) -> np.ndarray:
        """From (..., length) to unit vectors, (..., axes), that are spread evenly over all directions."""
        return unit_length((unit_length(features) - self.mean) @ self.axes / self.deviations)

    def restored(self, whitened: np.ndarray) -> np.ndarray:
        """The unit vectors that have this `whitened` form. Every direction has one, so none stands out."""
        offsets = unit_length((whitened * self.deviations) @ self.axes.T)
        along = (offsets @ self.mean)[..., None]
        return self.mean + offsets * (np.sqrt(np.maximum(along**2 + 1 - self.mean @ self.mean, 0)) - along)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Synthetic unit vectors, (count, length)."""
        return self.restored(rng.normal(size=(count, len(self.deviations))))
