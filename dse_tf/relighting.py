"""Lends one subject's change of light and expression to another's picture."""

from __future__ import annotations

import cv2
import numpy as np

_MOST_DONORS = 2048
_NEAREST = 8
_THUMBNAIL = (16, 16)
_GLOW = 8  # grey levels added before dividing, so that noise in the shadows stays small
_WEAKEST = 0.4


class Donors:
    """images: (samples, height, width) uint8. owners: (samples,).

    A donor is a sample of somebody else, in like light and pose. The quotient of another sample of
    theirs and the donor has little of their face left, and shows what changed between the two.
    """

    def __init__(self, images: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> None:
        pool = rng.permutation(len(images))[:_MOST_DONORS]
        looks, count = _looks(images[pool]), min(_NEAREST, len(pool))
        self._nearest = np.empty((len(images), count), int)
        for start in range(0, len(images), _MOST_DONORS):
            some = slice(start, start + _MOST_DONORS)
            alike = np.where(owners[some, None] == owners[pool], -np.inf, _looks(images[some]) @ looks.T)
            self._nearest[some] = pool[np.argpartition(alike, -count, axis=1)[:, -count:]]

    def __call__(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each sample, one of the most alike among other subjects' samples."""
        return self._nearest[samples, rng.integers(self._nearest.shape[1], size=len(samples))]


def relit(pixels: np.ndarray, before: np.ndarray, after: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The pictures, changed part of the way as `before` changes into `after`. All are in 0..255."""
    quotient = (after + np.float32(_GLOW)) / (before + np.float32(_GLOW))
    changed = (pixels + _GLOW) * quotient ** rng.uniform(_WEAKEST, 1, (len(pixels), 1, 1)).astype(np.float32)
    changed = np.maximum(changed - _GLOW, 0)
    return changed * (255 / changed.max(axis=(1, 2), keepdims=True, initial=255))


def _looks(images: np.ndarray) -> np.ndarray:
    """Unit vectors that keep the light and the pose, and little else."""
    small = [
        cv2.resize(np.log(a + np.float32(_GLOW)), _THUMBNAIL, interpolation=cv2.INTER_AREA) for a in images
    ]
    looks = np.reshape(small, (len(images), -1))
    looks -= looks.mean(axis=1, keepdims=True)
    return looks / (np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6)
