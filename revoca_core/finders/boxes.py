"""Labelled boxes, in plain NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Boxes:
    """boxes: (n, 4), as x1, y1, x2, y2. labels: n class names. scores: (n,), in 0..1."""

    boxes: np.ndarray
    labels: tuple[str, ...]
    scores: np.ndarray

    @classmethod
    def certain(cls, boxes: ArrayLike, labels: Sequence[str]) -> Boxes:
        """Boxes that are known, not detected: each scores 1."""
        return cls(np.asarray(boxes, float).reshape(-1, 4), tuple(labels), np.ones(len(labels)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def centres(self) -> np.ndarray:
        """(n, 2), as x, y."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def sizes(self) -> np.ndarray:
        """(n, 2), as width, height."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    def take(self, which: Sequence[int] | np.ndarray) -> Boxes:
        """The boxes at these indices, or where this mask is true."""
        rows = np.arange(len(self))[which]
        return Boxes(self.boxes[rows], tuple(self.labels[row] for row in rows), self.scores[rows])

    def named(self, label: str) -> Boxes:
        """The boxes of one class."""
        return self.take([row for row, name in enumerate(self.labels) if name == label])

    def scaled(self, across: float, down: float) -> Boxes:
        """The same boxes on a resized image."""
        return Boxes(self.boxes * [across, down, across, down], self.labels, self.scores)
