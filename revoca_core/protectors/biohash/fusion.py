"""Joins the parts of a finger and the fingers of a hand.

A unit is what gets one hash: a part under "separate" fusion, and a finger under the paper's "sum".
"""

from __future__ import annotations

import numpy as np

CHANCE = 0.5  # the similarity of unrelated bit strings


def sum_rule(features: np.ndarray) -> np.ndarray:
    """Experiment 2: from (..., parts, length) to (..., length), NaN if any part is missing.

    The sum is centred. Otherwise every value is positive, and the token alone decides the bits.
    """
    low, high = features.min(axis=-1, keepdims=True), features.max(axis=-1, keepdims=True)
    total = ((features - low) / np.maximum(high - low, 1e-12)).sum(axis=-2)
    return total - total.mean(axis=-1, keepdims=True)


def combine(similarities: np.ndarray, axis: int) -> np.ndarray:
    """One score from those of several units, of which NaN marks the missing.

    A missing unit counts as chance and no unit counts as less, so hiding one never raises a score.
    """
    if similarities.shape[axis] == 1:
        return np.nan_to_num(similarities.squeeze(axis), nan=0)
    return np.fmax(similarities, CHANCE).mean(axis=axis)
