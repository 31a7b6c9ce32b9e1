"""The interface of an encoder."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from revoca_core.data.samples import Samples
from revoca_core.storage.parts import StoredPart


class Encoder(Protocol):
    """Turns regions into vectors. It is safe to share between threads."""

    @property
    def length(self) -> int:
        """That of the vectors' last axis."""

    @property
    def classifies(self) -> bool:
        """Whether a vector holds the logits of the subjects that the encoder was trained on."""

    def encode(self, regions: np.ndarray) -> np.ndarray:
        """From (regions, *shape) uint8 to (regions, ..., length) float32."""

    def stored(self) -> StoredPart: ...


def encode_samples(encoder: Encoder, samples: Samples) -> np.ndarray:
    """(samples, regions, ..., length) float32, NaN where a region is missing."""
    found = encoder.encode(samples.pixels[samples.present])
    if samples.present.all():
        return found.reshape(*samples.present.shape, *found.shape[1:])
    vectors = np.full((*samples.present.shape, *found.shape[1:]), np.nan, np.float32)
    vectors[samples.present] = found
    return vectors
