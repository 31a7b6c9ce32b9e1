"""What the report and the audit give to a protector, and get from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

Encode: TypeAlias = Callable[[np.ndarray], np.ndarray]

STOLEN_TOKEN = "A probe is protected with the claimed subject's token. This is what verify does."
UNPROTECTED = "The cosine between features, without protection."


class Gallery(Protocol):
    """Enrolled templates, ready to be compared."""

    def score(self, vectors: np.ndarray) -> np.ndarray:
        """The scores by which `verify` and `identify` decide."""


class Enrolled(NamedTuple):
    """Subjects in a measurement: each one's enrolment vectors, and each one's token."""

    vectors: Sequence[np.ndarray]
    tokens: Sequence[bytes]


class Conditions(Protocol):
    """From probes' vectors and their owners (-1 for a stranger) to each condition's scores, headline first.

    A condition may give several rows for each probe, as (probes, rows, subjects), and NaN for no score.
    `deciding` names the condition by which `verify` decides, and dividing it by `unit` gives that score.
    `meanings` explains the conditions in the report.
    """

    deciding: str
    unit: int
    meanings: Mapping[str, str]

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]: ...


class GalleryConditions:
    """`Conditions` that each have a gallery."""

    deciding, unit = "stolen_token", 1
    meanings: Mapping[str, str] = {"stolen_token": STOLEN_TOKEN, "unprotected": UNPROTECTED}

    def __init__(self, galleries: Mapping[str, Gallery]) -> None:
        self._galleries = galleries

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]:
        return {name: gallery.score(vectors) for name, gallery in self._galleries.items()}


class Theft(NamedTuple):
    """What a thief has: `templates`, their `tokens` or guesses at them, and the vectors of `other_people`.

    `enrolled` holds the vectors behind each template. An attack uses them only to skip work that must fail.
    """

    templates: Sequence[bytes]
    tokens: Sequence[bytes]
    other_people: np.ndarray
    enrolled: Sequence[np.ndarray]


class Recovery(NamedTuple):
    """What an attack got back: a vector for each template, (templates, regions, length), or NaN.

    `seconds` is its work for each vector that it got, and infinite if it got none.
    """

    attack: str
    vectors: np.ndarray
    seconds: float


class Leak(NamedTuple):
    """What someone with the vault and the key gets back: a figure from 0 to 1, and what it means."""

    name: str
    value: float
    meaning: str
