"""Knuckles, whose creases belong to the subject."""

from __future__ import annotations

import cv2
import numpy as np

from revoca.synthetic.camera import photograph, smooth_noise

_HEIGHT, _WIDTH = 64, 128


def draw_knuckle(subject: int, sample: int, seed: int = 0) -> np.ndarray:
    """(64, 128) uint8."""
    own, rng = (
        np.random.default_rng([seed, 2, subject]),
        np.random.default_rng([seed, 2, subject, sample + 1]),
    )
    skin = np.full((_HEIGHT, _WIDTH), 0.75, np.float32)
    for _ in range(18):
        x, y, length = own.uniform(6, _WIDTH - 6), own.uniform(0, _HEIGHT), own.uniform(12, 36)
        along = np.linspace(-1, 1, 12)
        bow = (_WIDTH / 2 - x) / 8 + own.normal(0, 4)
        curve = np.column_stack([x + bow * along**2 + own.normal(0, 6) * along, y + length * along])
        shade, thickness = own.uniform(0.3, 0.55) * rng.uniform(0.85, 1.15), int(own.integers(1, 4))
        cv2.polylines(
            skin, [np.rint(curve + rng.normal(0, 0.5, 2)).astype(np.int32)], False, (shade,), thickness
        )
    skin *= 1 + 0.05 * smooth_noise(rng, skin.shape, (16, 32))
    return photograph(cv2.GaussianBlur(skin, (0, 0), 0.9), rng, shift=0.08)
