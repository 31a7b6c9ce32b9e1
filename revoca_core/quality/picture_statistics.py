"""What the quality gate sees of an image: its sharpness, grain, light and framing.

Stored gates depend on these definitions, which a known-answer test pins.
"""

from __future__ import annotations

import numpy as np

from revoca_core.quality.texture import describe

_SCALES = 3
_CELLS = 4  # a side
_STRONGEST_BEND = 4  # times the usual one
_IMAGES_AT_ONCE = 64  # their intermediate arrays then stay in the processor's cache
TEXTURE = 2 * 4 * _SCALES  # so many values come first, and describe the texture of the image as a whole


def picture_statistics(images: np.ndarray) -> np.ndarray:
    """From (images, height, width) uint8 to (images, values) float32."""
    starts = range(0, len(images), _IMAGES_AT_ONCE)
    return np.concatenate([_statistics(images[start : start + _IMAGES_AT_ONCE]) for start in starts])


def _statistics(images: np.ndarray) -> np.ndarray:
    light = np.sqrt(images, dtype=np.float32)
    light /= light.mean(axis=(1, 2), keepdims=True) + 1e-3
    shading = _cell_means(light)
    shading = (shading - shading.mean(axis=1, keepdims=True)) / (shading.std(axis=1, keepdims=True) + 1e-3)
    texture, others = [], [shading, describe(images)]
    for scale in range(_SCALES):
        signed = _second_differences(light)
        bends = np.abs(signed)
        # A mole or a scar is no flaw, so a few strong bends must count for little.
        usual = np.sqrt(bends).mean(axis=(2, 3)) ** 2 + 1e-5
        bends = np.minimum(bends, _STRONGEST_BEND * usual[..., None, None])
        strength = bends.mean(axis=(2, 3)) + 1e-5
        # Their ratio grows where flat areas lie between the edges, as in blocks and burnt-out patches.
        texture += [np.log(usual), np.log(strength / usual)]
        others.append(np.sign(signed).mean(axis=(2, 3)))  # thin dark lines, or thin bright ones
        if scale < _SCALES - 1:
            shares = _cell_means(bends.mean(axis=1)) / strength.mean(axis=1, keepdims=True)
            others.append(np.log(shares + 0.05))
            light = light[:, :-1:2] + light[:, 1::2]
            light = (light[:, :, :-1:2] + light[:, :, 1::2]) / 4
    # The steepest changes of light, wherever they lie.
    steps = np.hypot(light[:, 2:, 1:-1] - light[:, :-2, 1:-1], light[:, 1:-1, 2:] - light[:, 1:-1, :-2])
    others.append(np.quantile(steps, [0.5, 0.9, 0.97], axis=(1, 2)).T)
    return np.concatenate([*texture, *others], axis=1, dtype=np.float32)


def _second_differences(x: np.ndarray) -> np.ndarray:
    """(images, 4, height - 2, width - 2): across, down, and along both diagonals."""
    sums = [
        x[:, 1:-1, 2:] + x[:, 1:-1, :-2],
        x[:, 2:, 1:-1] + x[:, :-2, 1:-1],
        x[:, 2:, 2:] + x[:, :-2, :-2],
        x[:, 2:, :-2] + x[:, :-2, 2:],
    ]
    return np.stack(sums, axis=1) - 2 * x[:, None, 1:-1, 1:-1]


def _cell_means(images: np.ndarray) -> np.ndarray:
    for _ in range(2):
        edges = np.arange(_CELLS + 1) * images.shape[2] // _CELLS
        images = (np.add.reduceat(images, edges[:-1], axis=2) / np.diff(edges)).swapaxes(1, 2)
    return images.reshape(len(images), -1)
