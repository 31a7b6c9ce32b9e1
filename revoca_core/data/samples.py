"""Samples as an encoder takes them: one or more regions each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

PARTS = ("major", "minor", "nail")
WHOLE = "image"  # the one part of a sample that has no others
VECTOR = "vector"  # that of a sample which is no picture


@dataclass(frozen=True)
class Layout:
    """The regions of a sample: every part of every finger, finger by finger. A face is one region.

    `summed` consecutive regions are added up into one unit before it is protected, so it needs them all.
    """

    fingers: int = 1
    parts: tuple[str, ...] = (WHOLE,)
    summed: int = 1

    @property
    def regions(self) -> int:
        return self.fingers * len(self.parts)

    @property
    def units(self) -> int:
        return self.regions // self.summed

    def as_json(self) -> dict[str, Any]:
        return {"fingers": self.fingers, "parts": list(self.parts), "summed": self.summed}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Layout:
        return cls(stored["fingers"], tuple(stored["parts"]), stored["summed"])


@dataclass(frozen=True)
class Samples:
    """pixels: (samples, regions, *shape) uint8, in the finder's shape. present: (samples, regions) bool."""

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
