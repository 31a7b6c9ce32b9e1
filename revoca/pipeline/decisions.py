"""What `verify` and `identify` answer, and why."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

NO_MATCH = "no_match"
POOR_QUALITY = "poor_quality"


class Retake(NamedTuple):
    """Why a picture was not compared with anybody, and what is wrong with it and what to change."""

    reason: str
    advice: str


@dataclass(frozen=True)
class Decision:
    """The answer for one image. It is true only if `accepted`.

    `subject` is who was claimed, or for `identify` who was found, and None for nobody. `reason` is None when
    accepted, and "no_match" for the wrong person. With "nothing_found", "several_found" or "poor_quality"
    the picture must be taken again, and `advice` says how.
    """

    image: str
    subject: str | None
    score: float
    threshold: float
    accepted: bool
    reason: str | None = None
    advice: str | None = None

    def __bool__(self) -> bool:
        return self.accepted


def decide(image: str, subject: str | None, threshold: float, outcome: float | Retake) -> Decision:
    """`outcome` is the image's score, or why it has none."""
    if isinstance(outcome, Retake):
        return Decision(image, subject, 0.0, threshold, False, *outcome)
    accepted = outcome >= threshold
    return Decision(image, subject, outcome, threshold, accepted, None if accepted else NO_MATCH)
