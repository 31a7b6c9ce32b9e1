"""A run's model, read from its store and ready to score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from revoca.decisions import POOR_QUALITY, Retake
from revoca.picture_forms import Picture
from revoca.reader import Reader
from revoca.system import System
from revoca_core.quality import ADVICE
from revoca_core.samples import Samples
from revoca_core.scheme import Gallery

if TYPE_CHECKING:
    from revoca.client import Client
    from roi_detector.detector import Detector

UNFAMILIAR = Retake(POOR_QUALITY, ADVICE["unfamiliar"])


@dataclass(frozen=True)
class Loaded:
    """The model in force at one moment."""

    fingerprint: str
    system: System
    client: Client | None

    @cached_property
    def reader(self) -> Reader:
        design = self.system.design
        detector = detector_of(design.detector, self.client, self.fingerprint) if design.detector else None
        return Reader(design.layout, design.recipe, detector)

    def scores(self, samples: Samples, gallery: Gallery) -> np.ndarray:
        """(samples, subjects), for usable samples."""
        if self.client is None:
            return self.system.scores(samples, gallery)
        served = self.client.scores(self.system.design.scheme.name, self.fingerprint, samples, gallery)
        return served * self.system.likeness.familiar(samples)[:, None]

    def outcomes(self, pictures: Sequence[Picture], gallery: Gallery) -> Iterator[np.ndarray | Retake]:
        """For each picture in turn its scores, (subjects,), or why it must be taken again."""
        samples, retakes = self.reader.read_with_retakes(pictures)
        scored = (
            outcome
            for chunk in samples[samples.usable].chunks()
            for outcome in self._outcomes(chunk, gallery)
        )
        return (retakes.get(index) or next(scored) for index in range(len(pictures)))

    def _outcomes(self, samples: Samples, gallery: Gallery) -> list[np.ndarray | Retake]:
        scores = self.scores(samples, gallery)
        # An unfamiliar picture scores 0 throughout, and so may a stranger.
        familiar = np.asarray(scores.any(axis=1))
        familiar[~familiar] = self.system.likeness.familiar(samples[~familiar])
        return [row if known else UNFAMILIAR for row, known in zip(scores, familiar, strict=True)]


def detector_of(model: bytes, client: Client | None, fingerprint: str) -> Detector:
    from roi_detector.stored import load_detector

    return load_detector(model, partial(client.locate, fingerprint) if client else None)
