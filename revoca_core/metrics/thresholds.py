"""Thresholds from the scores of people whom the network never saw."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from revoca_core.errors import NotCalibratedError
from revoca_core.wording import call

FAR = 0.001  # false accepts per claim in `verify`
SEARCH_RATE = 0.01  # false matches per search in `identify`
RATE_LIMIT = 0.5  # both rates stay below it
FEWEST_PEOPLE = 10  # fewer cannot stand for strangers at large, however many photos they give
_KEPT_RANKS = 400


def shortfall(people: int, scores: int, rate: float, searched: int | None = None, **again: str) -> str | None:
    """What is missing for a threshold at this rate for a claim, or for a search of `searched` subjects.

    `again` are the arguments that a further call of `calibrate` must repeat.
    """
    claims = searched or 1
    if people >= FEWEST_PEOPLE and rate / claims * (scores + 1) >= 1:
        return None
    remedy = f"use more subjects or photos, or run {call('calibrate', strangers='DIR')} on other people"
    if people < FEWEST_PEOPLE:
        return f"a threshold needs {FEWEST_PEOPLE} people unseen by the network, not {people}; {remedy}"
    argument, supported = "search_rate" if searched else "far", _rounded_up(claims / max(scores, 1))
    offer = (
        "only " + call("calibrate", **{argument: f"{supported:.2g}"}, **again)
        if supported < RATE_LIMIT
        else "no useful rate"
    )
    return (
        f"a rate of {rate * 100:.3g}% needs {math.ceil(claims / rate):,} impostor scores, and "
        f"{scores:,} support {offer}; {remedy}"
    )


def require_support(
    people: int, scores: int, far: float, consequence: str = "nothing was changed", **again: str
) -> None:
    if missing := shortfall(people, scores, far, None, **again):
        raise NotCalibratedError(f"{consequence}, because {missing}")


@dataclass(frozen=True)
class Calibration:
    """The high end of the impostor scores, which gives a threshold for any rate that they support.

    `levels[i]` is the `ranks[i]`-th highest of `scores` impostor scores from `people` people.
    """

    source: str
    people: int
    scores: int
    ranks: list[int]
    levels: list[float]
    far: float = FAR
    search_rate: float = SEARCH_RATE

    @classmethod
    def of(cls, impostor: np.ndarray, people: int, source: str) -> Self:
        ordered = np.sort(impostor)[::-1]
        ranks = (
            np.unique(np.geomspace(1, len(ordered), _KEPT_RANKS).astype(int))
            if len(ordered)
            else np.zeros(0, int)
        )
        return cls(source, people, len(ordered), ranks.tolist(), ordered[ranks - 1].tolist())

    def as_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Calibration)}

    @property
    def basis(self) -> str:
        return f"{self.scores:,} scores of {self.people:,} {self.source}"

    def supports(self, rate: float) -> bool:
        return bool(self.levels) and not shortfall(self.people, self.scores, rate)

    def for_claims(self) -> float:
        """The lowest score that `verify` accepts."""
        return self._threshold(self.far, None, "verify accepts nobody")

    def for_search(self, enrolled: int) -> float:
        """The lowest score that `identify` accepts. A search is one claim on every enrolled subject."""
        return self._threshold(
            self.search_rate, max(enrolled, 1), f"identify names nobody among {enrolled:,}"
        )

    def level(self, rate: float) -> float:
        """The lowest score that this share of impostors reach, as far as the scores can tell."""
        # A new score exceeds the k-th highest of n with probability k / (n + 1). With few scores, rounding k
        # down would aim well below the rate and turn genuine people away.
        level = np.interp(rate * (self.scores + 1), self.ranks, self.levels)
        return float(np.nextafter(np.float32(level), np.float32(np.inf)))

    def _threshold(self, rate: float, searched: int | None, consequence: str) -> float:
        if missing := shortfall(self.people, self.scores, rate, searched):
            raise NotCalibratedError(f"{consequence}: {missing}")
        if not self.levels:
            raise NotCalibratedError(f"{consequence}: there is no threshold yet; run {call('calibrate')}")
        return self.level(rate / (searched or 1))


def _rounded_up(rate: float) -> float:
    unit = 10.0 ** (math.floor(math.log10(rate)) - 1)
    return math.ceil(rate / unit) * unit
