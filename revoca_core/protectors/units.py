"""Joins the parts of a finger and the fingers of a hand. Section numbers are those of the FDFNet paper.

A unit is what is protected as one: a part under "separate" fusion, and a finger under the paper's "sum".
Features are vectors by unit, (samples, units, length), NaN where a unit is missing.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from revoca_core.data.samples import Layout


def sum_rule(features: np.ndarray) -> np.ndarray:
    """Experiment 2: from (..., parts, length) to (..., length), NaN if any part is missing.

    The sum is centred. Otherwise every value is positive, and the token alone decides the bits.
    """
    low, high = features.min(axis=-1, keepdims=True), features.max(axis=-1, keepdims=True)
    total = ((features - low) / np.maximum(high - low, 1e-12)).sum(axis=-2)
    return total - total.mean(axis=-1, keepdims=True)


def features_of(layout: Layout, vectors: np.ndarray) -> np.ndarray:
    """From (samples, regions, length) to (samples, units, length)."""
    if layout.summed == 1:
        return vectors
    return sum_rule(vectors.reshape(len(vectors), layout.units, layout.summed, vectors.shape[-1]))


def vectors_of(layout: Layout, features: np.ndarray) -> np.ndarray:
    """Vectors whose `features_of` point as these do."""
    return np.repeat(features, layout.summed, axis=1)


def mean_features(layout: Layout, vectors: np.ndarray) -> np.ndarray:
    """Section 2.2: (units, length), the mean over the samples that have each unit, or NaN."""
    with np.errstate(invalid="ignore"):
        features = features_of(layout, vectors)
        return np.nansum(features, axis=0) / np.sum(~np.isnan(features), axis=0, dtype=np.float32)


def combine(similarities: np.ndarray, axis: int, chance: float) -> np.ndarray:
    """One score from those of several units, of which NaN marks the missing.

    A missing unit counts as `chance` and no unit counts as less, so hiding one never raises a score.
    """
    if similarities.shape[axis] == 1:
        return np.nan_to_num(similarities.squeeze(axis), nan=0)
    return np.fmax(similarities, chance).mean(axis=axis)


def unit_length(features: np.ndarray) -> np.ndarray:
    return features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)


class CosineGallery:
    """Scores without protection, from -1 to 1. `features` holds each subject's, (units, length)."""

    def __init__(self, layout: Layout, features: Sequence[np.ndarray]) -> None:
        self._layout, self._features = layout, unit_length(np.stack(features)).transpose(1, 2, 0)

    def score(self, vectors: np.ndarray) -> np.ndarray:
        cosines = unit_length(features_of(self._layout, vectors)).transpose(1, 0, 2) @ self._features
        return combine((1 + cosines) / 2, axis=0, chance=0.5) * 2 - 1
