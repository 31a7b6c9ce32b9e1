"""What the audit finds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from revoca_core.metrics.linkability import Linkability

SLACK = 3  # a measured rate within this many times its target is in keeping with an estimated threshold


class Linkage(NamedTuple):
    """`chance` is the D_sys of the same scores when the subjects' names are shuffled."""

    method: str
    curve: Linkability
    chance: float


class Inversion(NamedTuple):
    """An attack on so many `templates` of each subject, and the `seconds` for each vector that it gets.

    The vectors' scores in another system are `as_subject`, and `as_others` for comparison. `cosine` is
    their mean likeness to the real features, of which that system accepts the share `genuine`.
    """

    attack: str
    templates: int
    seconds: float
    cosine: float
    as_subject: np.ndarray
    as_others: np.ndarray
    threshold: float
    genuine: float

    @property
    def accepted(self) -> float:
        return float(np.mean(self.as_subject >= self.threshold))

    @property
    def chance(self) -> float:
        return float(np.mean(self.as_others >= self.threshold))


@dataclass(frozen=True)
class Finding:
    """`value` is the figure as a number, or None if it was not measured. The best linkage comes first."""

    key: str
    question: str
    title: str
    value: float | None
    figure: str
    verdict: str  # "good", "attention" or "not measured"
    explanation: str
    advice: str
    linkages: Sequence[Linkage] = ()
    inversions: Sequence[Inversion] = ()


def verdict(good: bool) -> str:
    return "good" if good else "attention"


def not_measured(head: tuple[str, str, str], figure: str, why: str, advice: str = "") -> Finding:
    return Finding(*head, None, figure, "not measured", why, advice)
