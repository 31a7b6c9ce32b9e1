"""The texture test, which tells whether a picture, seen in grey, is of the kind that a run was trained on.

A network maps anything at all to somebody, so blank frames, noise and pictures of other things are
stopped before their scores count. The test knows kinds of picture, not people, and is no liveness check.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from PIL import Image

from revoca_core.data.samples import Samples
from revoca_core.storage.parts import StoredPart

_CELLS = 4  # a side
_SCALES = 3
_FOLDS = 5
_MOST_IMAGES = 4000
_IMAGES_AT_ONCE = 256  # a pretrained network's large images would otherwise fill the memory
_SHRINKAGE = 0.05
_MARGIN = 1.5  # over the distance that nearly all held-out subjects' images keep


@dataclass(frozen=True)
class TextureGate:
    """A Gaussian over `describe`, and the distance from its centre that familiar pictures keep."""

    name: ClassVar[str] = "texture"
    version: ClassVar[int] = 1

    centre: np.ndarray
    whitening: np.ndarray
    limit: np.ndarray

    @classmethod
    def fit(cls, samples: Samples, owners: np.ndarray) -> TextureGate:
        """owners: (samples,). The limit comes from subjects left out in turn."""
        found = np.argwhere(samples.present)
        chosen, regions = found[:: -(-len(found) // _MOST_IMAGES)].T
        images, folds = in_grey(samples.pixels[chosen, regions]), owners[chosen] % _FOLDS
        starts = range(0, len(images), _IMAGES_AT_ONCE)
        described = np.concatenate([describe(images[start : start + _IMAGES_AT_ONCE]) for start in starts])
        distances = [
            _distances(described[folds == fold], *_gaussian(described[folds != fold]))
            for fold in np.unique(folds)
            if np.any(folds != fold)
        ]
        limit = _MARGIN * np.quantile(np.concatenate(distances), 0.98) if distances else np.inf
        return cls(*_gaussian(described), np.array(limit))

    def stored(self) -> StoredPart:
        arrays = {"centre": self.centre, "whitening": self.whitening, "limit": self.limit}
        return StoredPart(self.name, self.version, {}, arrays)

    @classmethod
    def restore(cls, part: StoredPart) -> TextureGate:
        return cls(part.arrays["centre"], part.arrays["whitening"], part.arrays["limit"])

    def accepts(self, samples: Samples) -> np.ndarray:
        """(samples,) bool: whether most regions of each are near enough. A flat picture never is."""
        passed = np.zeros_like(samples.present)
        if samples.present.any():
            images = in_grey(samples.pixels[samples.present])
            near = _distances(describe(images), self.centre, self.whitening) <= self.limit
            passed[samples.present] = near & (np.ptp(images, axis=(1, 2)) > 1)
        return 2 * passed.sum(axis=1) > samples.present.sum(axis=1)


def in_grey(images: np.ndarray) -> np.ndarray:
    """(images, height, width) uint8, from that or from colour."""
    if images.ndim == 3:
        return images
    return np.asarray(Image.fromarray(np.vstack(list(images))).convert("L")).reshape(images.shape[:3])


def describe(images: np.ndarray) -> np.ndarray:
    """How edges of four directions and three scales are shared out in each cell of a grid, as logarithms."""
    light = np.sqrt(images.astype(np.float32))
    energies = []
    for _ in range(_SCALES):
        a, b, c, d = light[:, :-1, :-1], light[:, :-1, 1:], light[:, 1:, :-1], light[:, 1:, 1:]
        edges = np.abs(np.stack([a + c - b - d, a + b - c - d, a - d, b - c], axis=1))
        for axis in (2, 3):
            edges = np.add.reduceat(edges, np.arange(_CELLS) * edges.shape[axis] // _CELLS, axis=axis)
        energies.append(edges / a[0].size)
        light = (a + b + c + d)[:, ::2, ::2] / 4
    stacked = np.concatenate(energies, axis=1)
    logs = np.log(stacked + 0.02 * stacked.mean(axis=(1, 2, 3), keepdims=True) + 1e-6)
    # Lighting changes a cell's contrast as a whole, so that is taken out.
    return (logs - logs.mean(axis=1, keepdims=True)).reshape(len(images), -1)


def _gaussian(described: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = described.mean(axis=0)
    variances, axes = np.linalg.eigh(
        (described - centre).T.astype(float) @ (described - centre) / len(described)
    )
    return centre, (axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-6)).astype(np.float32)


def _distances(described: np.ndarray, centre: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    return np.linalg.norm((described - centre) @ whitening, axis=1)
