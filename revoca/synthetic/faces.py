"""Cartoon faces, whose proportions and marks belong to the subject."""

from __future__ import annotations

import cv2
import numpy as np

from revoca.synthetic.camera import photograph, smooth_noise

_SIDE = 96


def draw_face(subject: int, sample: int, seed: int = 0) -> np.ndarray:
    """(96, 96) uint8."""
    own, rng = (
        np.random.default_rng([seed, 1, subject]),
        np.random.default_rng([seed, 1, subject, sample + 1]),
    )
    face = np.full((_SIDE, _SIDE), 0.25, np.float32)

    def oval(x: float, y: float, across: float, down: float, shade: float, angle: float = 0) -> None:
        cv2.ellipse(face, ((_SIDE / 2 + x, y), (across, down), angle), (shade,), -1)

    oval(0, 50, own.uniform(74, 96), own.uniform(96, 112), 0.7)
    oval(own.uniform(-14, 14), 0, own.uniform(60, 110), own.uniform(14, 40), own.uniform(0.1, 0.4))
    apart, level, eye = own.uniform(14, 23), own.uniform(33, 43), own.uniform(11, 19)
    brow = own.uniform(7, 13), own.uniform(12, 24), own.uniform(2, 6), own.uniform(-20, 20)
    openness = own.uniform(6, 10) * rng.uniform(0.7, 1.1)
    for side in (-1, 1):
        oval(side * apart, level, eye, openness, 0.95)
        oval(side * apart + rng.uniform(-1, 1), level, 6, openness, 0.1)
        oval(side * apart, level - brow[0], brow[1], brow[2], 0.2, side * brow[3])
    oval(0, own.uniform(52, 60), own.uniform(7, 18), own.uniform(8, 20), 0.5)
    oval(0, own.uniform(73, 82), own.uniform(20, 40) * rng.uniform(0.85, 1.15), rng.uniform(3, 9), 0.3)
    for _ in range(5):
        oval(own.uniform(-32, 32), own.uniform(20, 84), own.uniform(3, 7), own.uniform(3, 7), 0.35)
    face *= 1 + 0.1 * smooth_noise(own, face.shape, (12, 12)) + 0.05 * smooth_noise(rng, face.shape, (12, 12))
    return photograph(cv2.GaussianBlur(face, (0, 0), 1), rng, shift=0.04)
