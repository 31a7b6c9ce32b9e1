"""What changes from one photo of a synthetic subject to the next: pose, light and noise."""

from __future__ import annotations

import cv2
import numpy as np


def smooth_noise(rng: np.random.Generator, size: tuple[int, int], cells: tuple[int, int]) -> np.ndarray:
    """A float32 field of (height, width) and about unit variance, with this many bumps on each axis."""
    return cv2.resize(rng.normal(size=cells).astype(np.float32), size[::-1], interpolation=cv2.INTER_CUBIC)


def photograph(surface: np.ndarray, rng: np.random.Generator, shift: float) -> np.ndarray:
    """A uint8 photo of a surface in 0..1, moved by up to `shift` of its size."""
    height, width = surface.shape
    pose = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-5, 5), rng.uniform(0.94, 1.06))
    pose[:, 2] = pose[:, 2] + rng.uniform(-shift, shift, 2) * (width, height)
    moved = cv2.warpAffine(surface, pose, (width, height), borderMode=cv2.BORDER_REFLECT)
    light = np.exp(0.45 * smooth_noise(rng, (height, width), (3, 3)))
    exposed = moved * light / light.max() * rng.uniform(0.6, 1.1) + rng.normal(0, 0.01, moved.shape)
    return np.rint(255 * np.clip(exposed, 0, 1) ** rng.uniform(0.6, 1.1)).astype(np.uint8)
