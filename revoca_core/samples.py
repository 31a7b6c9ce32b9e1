"""Samples as the schemes see them: one or more grey regions each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

PARTS = ("major", "minor", "nail")
WHOLE = "image"  # the one part of a sample that has no others


@dataclass(frozen=True)
class Layout:
    """The regions of a sample: every part of every finger, finger by finger. A face is one region."""

    fingers: int = 1
    parts: tuple[str, ...] = (WHOLE,)

    @property
    def regions(self) -> int:
        return self.fingers * len(self.parts)


@dataclass(frozen=True)
class Samples:
    """pixels: (samples, regions, height, width) uint8. present: (samples, regions), false where missing."""

    pixels: np.ndarray
    present: np.ndarray

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, chosen: np.ndarray | slice) -> Samples:
        return Samples(self.pixels[chosen], self.present[chosen])

    @property
    def usable(self) -> np.ndarray:
        """(samples,) bool: false where too little was found in a picture."""
        return np.asarray(self.present.any(axis=1))

    def chunks(self, size: int = 128) -> Iterator[Samples]:
        """The samples a few at a time, so that their vectors never fill the memory."""
        return (self[start : start + size] for start in range(0, len(self), size))
