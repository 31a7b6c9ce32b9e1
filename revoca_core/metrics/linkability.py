"""Unlinkability, after Gomez-Barrero, Galbally, Rathgeb and Busch (2018)."""

from __future__ import annotations

import numpy as np

_BINS = 12  # each holds an equal share of the non-mated scores


def d_sys(mated: np.ndarray, non_mated: np.ndarray) -> float:
    """0 where scores say nothing of whether two templates are one person's, and 1 where they settle it.

    With LR the ratio of the two densities, D is 2·LR/(1 + LR) − 1 where LR > 1, else 0, and D_sys is its
    mean over the mated scores. Tied scores share a bin. Small samples bias it upward.
    """
    inner = np.quantile(non_mated, np.linspace(0, 1, _BINS + 1)[:-1], method="lower")
    edges = np.append(np.unique(inner), np.nextafter(float(non_mated.max()), np.inf))
    same, other = (
        np.bincount(np.searchsorted(edges, scores, "right"), minlength=len(edges) + 1) / len(scores)
        for scores in (mated, non_mated)
    )
    linked = same > other
    return float(np.sum(same[linked] * (same - other)[linked] / (same + other)[linked]))


def agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The number of equal bits in each pair of templates, given as (templates, bytes) uint8."""
    return np.bitwise_count(~(first ^ second)).sum(axis=-1, dtype=np.int64)
