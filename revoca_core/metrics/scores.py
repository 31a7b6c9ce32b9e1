"""Verification and identification metrics. A higher score means more alike, and ties stay together.

Impostor scores come as `Blocks`, so that they are never all in memory at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from revoca_core.metrics.spool import Spool

Blocks = Iterable[np.ndarray]  # of scores, and to be read more than once, as a list of arrays can be

_SCORES_AT_ONCE = 2**22
_RESAMPLES = 1000
_RESAMPLED_THRESHOLDS = 512


@dataclass(frozen=True)
class Roc:
    """The corners of the ROC, from accepting everything to accepting nothing.

    A score is accepted when it is at least the threshold. Tied scores give one slanted segment.
    """

    far: np.ndarray
    frr: np.ndarray
    thresholds: np.ndarray

    @property
    def eer(self) -> float:
        """Where the curve crosses FAR = FRR.

        >>> roc(np.array([0, 2, 2, 2]), [np.array([0, 0, 0, 0])]).eer
        0.2
        """
        return float(_crossing(self.far[None], self.frr[None])[0])

    def nearest_eer(self) -> tuple[float, float, float]:
        """FAR and FRR at the corner where they are closest, and the threshold that reaches it."""
        best = 1 + np.argmin(np.abs(self.far - self.frr)[1:-1])  # the ends are never nearer, and are infinite
        return float(self.far[best]), float(self.frr[best]), float(self.thresholds[best])

    def frr_at(self, far: float) -> float:
        """The lowest FRR of any threshold whose FAR is at most `far`."""
        return float(self.frr[self.far <= far].min())


def roc(genuine: np.ndarray, impostor: Blocks) -> Roc:
    """The ROC of two non-empty sets of scores."""
    genuine = np.sort(genuine)

    def at(levels: np.ndarray) -> tuple[Roc, np.ndarray]:
        below = np.sum([_below(np.sort(block), levels) for block in impostor], axis=0)
        thresholds = np.r_[-np.inf, np.column_stack([levels, np.nextafter(levels, np.inf)]).ravel(), np.inf]
        return Roc((below[-1] - below) / below[-1], _below(genuine, levels) / len(genuine), thresholds), below

    # The curve bends only at genuine scores. The impostor scores at the EER add the points nearest to it.
    levels = np.unique(genuine)
    curve, below = at(levels)
    rejected, under = int((1 - curve.eer) * below[-1]), below[1::2]
    gap = min(int(np.searchsorted(under, rejected, "right")), len(levels))
    low, high = np.r_[-np.inf, levels, np.inf][gap : gap + 2]
    highest = levels[:0]
    for block in impostor:
        between = np.concatenate([highest, block[(low < block) & (block < high)]])
        highest = np.sort(between)[-(under[gap] - rejected + 1) :]
    return at(np.union1d(levels, highest[:2]))[0]


def decidability(genuine: np.ndarray, impostor: Blocks) -> float:
    """Daugman's index d': the gap between the means over the root of the mean variance."""
    counts, means, variances = np.transpose(
        [(len(b), b.mean(dtype=np.float64), b.var(dtype=np.float64)) for b in impostor if len(b)]
    )
    mean = np.average(means, weights=counts)
    variance = np.average(variances + (means - mean) ** 2, weights=counts)
    spread, gap = (
        np.sqrt((genuine.var(dtype=np.float64) + variance) / 2),
        abs(genuine.mean(dtype=float) - mean),
    )
    return float(gap / spread) if spread else float("inf") if gap else 0.0


@dataclass(frozen=True)
class Impostors:
    """The scores of probes against subjects other than their `owners`, as `Blocks`.

    matrix: (probes, subjects), NaN where there is no score. owners: (probes,), -1 for a stranger.
    """

    matrix: np.ndarray | Spool
    owners: np.ndarray

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.of, _some_rows(self.matrix))

    def of(self, probes: np.ndarray | slice) -> np.ndarray:
        block = self.matrix[probes]
        return block[~np.isnan(block) & (np.arange(block.shape[1]) != self.owners[probes, None])]

    def count(self) -> int:
        return sum(map(len, self))

    def highest(self) -> np.ndarray:
        """That of each probe that has any."""
        highest = []
        for rows in _some_rows(self.matrix):
            own = np.arange(self.matrix.shape[1]) == self.owners[rows, None]
            highest.append(np.fmax.reduce(np.where(own, np.nan, self.matrix[rows]), axis=1))
        return (joined := np.concatenate(highest))[~np.isnan(joined)]


@dataclass(frozen=True)
class Scores:
    """Every probe against every subject.

    matrix: (probes, subjects), NaN where there is no score. owners: each probe's own subject.
    """

    matrix: np.ndarray | Spool
    owners: np.ndarray

    @cached_property
    def _own(self) -> np.ndarray:
        picked = (
            np.take_along_axis(self.matrix[r], self.owners[r, None], 1) for r in _some_rows(self.matrix)
        )
        return np.concatenate([*picked])[:, 0]

    @property
    def genuine(self) -> np.ndarray:
        return self._own[~np.isnan(self._own)]

    @property
    def impostor(self) -> Impostors:
        return Impostors(self.matrix, self.owners)

    @cached_property
    def roc(self) -> Roc:
        return roc(self.genuine, self.impostor)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each probe's place for its own subject. A tie counts against it; 0 stands for no score."""
        ahead = (self.matrix[rows] >= self._own[rows, None] for rows in _some_rows(self.matrix))
        return np.concatenate([np.count_nonzero(block, axis=1) for block in ahead])

    def cmc(self) -> np.ndarray:
        """The share of probes whose own subject is among the best 1, 2, ... subjects."""
        counts = np.bincount(self.ranks, minlength=self.matrix.shape[1] + 1)[1:]
        return np.cumsum(counts) / counts.sum()

    def by_subject(self) -> tuple[np.ndarray, np.ndarray]:
        """For each subject, the number of its probes and of those that are ranked first."""
        scored, first = (
            np.bincount(self.owners[which], minlength=self.matrix.shape[1])
            for which in (self.ranks > 0, self.ranks == 1)
        )
        return scored, first

    def intervals(self) -> dict[str, list[float]]:
        """95% intervals from resampling subjects, each with all its probes, whose errors go together."""
        probes, first = self.by_subject()
        subjects = np.flatnonzero(probes)
        levels = np.unique(self.genuine)
        if len(levels) > _RESAMPLED_THRESHOLDS:  # densest among the low scores, where the EER lies
            levels = levels[np.unique(np.geomspace(1, len(levels), _RESAMPLED_THRESHOLDS).astype(int)) - 1]
        rows = [np.flatnonzero((self.owners == subject) & (self.ranks > 0)) for subject in subjects]
        drawn = np.random.default_rng(0).integers(len(subjects), size=(_RESAMPLES, len(subjects)))
        weights = np.stack([np.bincount(draw, minlength=len(subjects)) for draw in drawn]).astype(float)
        genuine = weights @ np.stack([_below(np.sort(self._own[r]), levels) for r in rows])
        impostor = weights @ np.stack([_below(np.sort(self.impostor.of(r)), levels) for r in rows])
        values = {
            "eer_interval": _crossing(
                1 - impostor / np.maximum(impostor[:, -1:], 1), genuine / genuine[:, -1:]
            ),
            "rank1_interval": (weights @ first[subjects]) / (weights @ probes[subjects]),
        }
        return {name: np.quantile(value, (0.025, 0.975)).tolist() for name, value in values.items()}

    def open_set(self, strangers: Impostors | None = None) -> Roc:
        """Searches: `far` is the FPIR, and `frr` the FNIR at rank 1.

        The searches that should name nobody are the `strangers`', or else the probes' with their own subject
        taken out of the gallery.
        """
        scored, highest = self.ranks > 0, (strangers or self.impostor).highest()
        missed = min(self.genuine.min(), highest.min()) - 1
        return roc(np.where(self.ranks == 1, self._own, missed)[scored], [highest])

    def error_rates(self) -> dict[str, Any]:
        """The figures of `metrics.json` for claims. Rates are fractions."""
        genuine, impostor = self.genuine, self.impostor
        far, frr, threshold = self.roc.nearest_eer()
        return {
            "eer": self.roc.eer,
            "di": decidability(genuine, impostor),
            "genuine": len(genuine),
            "impostor": impostor.count(),
            "far": far,
            "frr": frr,
            "eer_threshold": threshold,
            "frr_at_far": {f"{rate:g}": self.roc.frr_at(rate) for rate in (0.01, 0.001, 0)},
        }

    def summary(self) -> dict[str, Any]:
        """`error_rates`, and the figures that need every probe to meet every subject."""
        return {**self.error_rates(), "rank1": float(self.cmc()[0]), **self.intervals()}


def fold_accuracies(scores: np.ndarray, same: np.ndarray) -> np.ndarray:
    """LFW's protocol, on (folds, pairs): each fold is judged at the threshold that is best for the others.

    That threshold lies midway between two of the others' scores.
    """
    accuracies = []
    for fold in range(len(scores)):
        others, mated = np.delete(scores, fold, axis=0).astype(float), np.delete(same, fold, axis=0)
        levels = np.unique(others)
        levels = np.r_[-np.inf, (levels[1:] + levels[:-1]) / 2, np.inf]
        rejected = [np.searchsorted(np.sort(others[kind]), levels) for kind in (mated, ~mated)]
        accuracies.append(
            np.mean((scores[fold] >= levels[np.argmin(rejected[0] - rejected[1])]) == same[fold])
        )
    return np.array(accuracies)


def _some_rows(matrix: np.ndarray | Spool) -> Iterator[slice]:
    step = max(_SCORES_AT_ONCE // matrix.shape[1], 1)
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def _below(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """How many scores a threshold rejects: none, then at and just over each level in turn, then all."""
    counts = np.stack([np.searchsorted(ordered, levels, side) for side in ("left", "right")], axis=1)
    return np.concatenate([[0], counts.ravel(), [len(ordered)]])


def _crossing(far: np.ndarray, frr: np.ndarray) -> np.ndarray:
    """Where each row's curve, (curves, corners), crosses FAR = FRR."""
    gap = far - frr
    curves, after = np.arange(len(gap)), np.argmax(gap <= 0, axis=1)
    high, low = gap[curves, after - 1], gap[curves, after]
    start, end = frr[curves, after - 1], frr[curves, after]
    return start + (end - start) * high / (high - low)
