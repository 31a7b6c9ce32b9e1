"""Thresholds that follow the people and the cameras of one site, for an encoder that serves anybody.

People who share a camera, or an age, are more alike than those whom a calibration came from. Each newcomer's
scores against those who enrolled before are true impostor scores of the site, and say by how much.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from revoca_core.metrics.thresholds import Calibration

_BINS = 500  # from a score of 0 to a score of 1
_TAIL_RANKS = 100  # so many of a calibration's highest scores give the slope of its tail
_PEOPLE_FOR_HALF_A_SAY = 20
# The site's tail is read where this many pairs of people lie beyond, and this many times what may be lost.
_ANCHOR_PAIRS = 30
_ANCHOR_TIMES_LOST = 10
_INNERMOST_ANCHOR = 0.2


class Margins(NamedTuple):
    """Added to a calibration from elsewhere: `lasting` for ever, and `at_first` until the site is known."""

    lasting: float = 0
    at_first: float = 0


@dataclass(frozen=True)
class SiteScores:
    """A histogram, in which each pair of people weighs 1. It does not say whose scores they were.

    A look-alike is refused as a duplicate, so the highest scores never arrive. They would weigh `lost`.
    """

    people: int = 0
    lost: float = 0
    weights: Mapping[int, float] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> SiteScores:
        return cls(stored["people"], stored["lost"], dict(stored["weights"])) if stored else cls()

    def as_json(self) -> dict[str, Any]:
        weights = [(place, round(weight, 3)) for place, weight in self.weights.items()]
        return {"people": self.people, "lost": self.lost, "weights": weights}

    def added(self, scores: np.ndarray, refused_share: float) -> SiteScores:
        """With a newcomer's scores, (pictures, others), of which `refused_share` would have been too high."""
        weights = Counter(self.weights)
        places, counts = np.unique(np.floor(scores * _BINS).astype(int), return_counts=True)
        weights.update(dict(zip(places.tolist(), (counts / len(scores)).tolist(), strict=True)))
        others = scores.shape[1]
        # One person who joins and leaves a hundred times does not make a hundred people.
        return SiteScores(
            max(self.people, min(self.people, others) + 1), self.lost + refused_share * others, dict(weights)
        )

    @property
    def anchor(self) -> float:
        """The smallest share of impostors whose `level` can be trusted."""
        beyond = max(_ANCHOR_PAIRS, _ANCHOR_TIMES_LOST * self.lost)
        return min(beyond / sum(self.weights.values()), _INNERMOST_ANCHOR)

    def level(self, rate: float) -> float:
        """The score that this share of impostors reach, the lost ones included."""
        places, weights = np.transpose(sorted(self.weights.items(), reverse=True))
        reached = self.lost + np.cumsum(weights)
        edges = np.column_stack([reached - weights, reached]).ravel()
        return (
            float(np.interp(rate * reached[-1], edges, np.column_stack([places + 1, places]).ravel())) / _BINS
        )


@dataclass(frozen=True)
class SiteThresholds(Calibration):
    """The calibration is a floor. Its curve is stretched to fit the `site`, where that asks for more."""

    site: SiteScores = field(default_factory=SiteScores)
    margins: Margins = field(default_factory=Margins)

    @property
    def basis(self) -> str:
        pairs = round(sum(self.site.weights.values()))
        learnt = f", and {pairs:,} pairs of subjects as they enrolled" if pairs else ""
        return super().basis + learnt

    def at_site(self, site: SiteScores) -> SiteThresholds:
        """Thresholds that a user has set by strangers stay as they are."""
        return replace(self, margins=Margins()) if self.source == "strangers" else replace(self, site=site)

    def for_search(self, enrolled: int) -> float:
        """There is one for any number of subjects, and it is never below that of `verify`."""
        return max(self.for_claims(), self.level(self.search_rate / max(enrolled, 1)))

    def level(self, rate: float) -> float:
        say = self.site.people**2 / (self.site.people**2 + _PEOPLE_FOR_HALF_A_SAY**2)
        calibrated = self._calibrated(rate)
        estimate = say * self._at_the_site(rate) + (1 - say) * (calibrated + self.margins.at_first)
        floor = max(calibrated, self._calibrated(max(rate, self.far)) + self.margins.lasting)
        return floor if estimate < floor + 1e-9 else estimate

    def _at_the_site(self, rate: float) -> float:
        if not self.site.weights:
            return self._calibrated(rate)
        if rate >= (anchor := self.site.anchor):
            return self.site.level(rate)
        middle, own_middle = self._calibrated(0.5), self.site.level(0.5)
        spread, own_spread = self._calibrated(anchor) - middle, self.site.level(anchor) - own_middle
        return own_middle + (self._calibrated(rate) - middle) * (own_spread / spread if spread else 1)

    def _calibrated(self, rate: float) -> float:
        """The calibration's level, continued along an exponential tail beyond its scores.

        Impostors' scores thin out faster than that, so it errs on the strict side.
        """
        if (rank := rate * (self.scores + 1)) >= 1:
            return super().level(rate)
        inner = min(_TAIL_RANKS, self.scores)
        slope = (self.levels[0] - super().level(inner / (self.scores + 1))) / math.log(max(inner, 2))
        return super().level(0) - max(slope, 0) * math.log(rank)
