"""Unlinkability, after Gomez-Barrero, Galbally, Rathgeb and Busch (2018)."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

# The bins end at these shares of the non-mated scores. They narrow towards the tails, where links show.
_SHARES = [NormalDist().cdf(deviations) for deviations in np.linspace(-4, 4, 21)]


class Linkability(NamedTuple):
    """The shares of the `mated` and of the `non_mated` scores in each bin. `edges` has one entry more."""

    edges: np.ndarray
    mated: np.ndarray
    non_mated: np.ndarray

    @classmethod
    def of(cls, mated: np.ndarray, non_mated: np.ndarray) -> Linkability:
        """Tied scores share a bin. Few scores bias the figures upward."""
        inner = np.quantile(non_mated.astype(float), [0, *_SHARES, 1], method="lower")
        inner = np.unique(np.append(inner, np.nextafter(inner[-1], np.inf)))
        same, other = (
            np.bincount(np.searchsorted(inner, scores, "right"), minlength=len(inner) + 1) / len(scores)
            for scores in (mated, non_mated)
        )
        return cls(np.r_[min(mated.min(), inner[0]), inner, max(mated.max(), inner[-1])], same, other)

    @property
    def local(self) -> np.ndarray:
        """D(s) in each bin. With LR the ratio of the densities, it is 2·LR/(1 + LR) − 1, or 0 for LR ≤ 1."""
        return np.maximum(self.mated - self.non_mated, 0) / np.maximum(self.mated + self.non_mated, 1e-300)

    @property
    def d_sys(self) -> float:
        """The mean of D(s) over the mated scores: 0 if they say nothing of a link, 1 if they settle it."""
        return float(self.mated @ self.local)
