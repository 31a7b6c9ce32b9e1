"""Flaws in a grey photo at its own resolution, written apart from those that Revoca learns from."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

Flaw = Callable[[np.ndarray], np.ndarray]

_rng = np.random.default_rng(0)


def blur(sigma: float) -> Flaw:
    return lambda photo: cv2.GaussianBlur(photo, (0, 0), sigma)


def motion(across: int, down: int) -> Flaw:
    return lambda photo: cv2.blur(photo, (across, down))


def negative(photo: np.ndarray) -> np.ndarray:
    return 255 - photo


def upside_down(photo: np.ndarray) -> np.ndarray:
    return photo[::-1, ::-1]


def clipped(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)


def _spot(photo: np.ndarray, down: float, across: float, radius: float) -> np.ndarray:
    """A soft mask. Lengths are in heights of the photo."""
    y, x = np.indices(photo.shape) / len(photo)
    return np.exp(-((y - down) ** 2 + (x - across) ** 2) / radius**2)


def _mixed(photo: np.ndarray, other: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return clipped(photo * (1 - mask) + other * mask)


def _glare(photo: np.ndarray) -> np.ndarray:
    return clipped(photo + 200 * _spot(photo, 0.4, 0.6, 0.22))


def _dust(photo: np.ndarray) -> np.ndarray:
    places = np.random.default_rng(1).uniform(0, (1, 2), (6, 2))
    return clipped(photo * (1 - 0.3 * sum(_spot(photo, *place, 0.025) for place in places)))


def _stamp(photo: np.ndarray) -> np.ndarray:
    return cv2.putText(
        photo.copy(), "2024-05-01", (10, photo.shape[0] - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255
    )


def _scratch(photo: np.ndarray) -> np.ndarray:
    height, width = photo.shape
    mask = cv2.line(
        np.zeros(photo.shape, np.float32), (width // 4, 0), (width // 2, height), 1, 2, cv2.LINE_8
    )
    return clipped(photo * (1 - 0.25 * cv2.GaussianBlur(mask, (0, 0), 1)))


def _shadow(photo: np.ndarray) -> np.ndarray:
    edge = np.clip((np.arange(photo.shape[1]) - 0.6 * photo.shape[1]) / 10, 0, 1)
    return clipped(photo * (1 - 0.6 * edge))


def _equalised(photo: np.ndarray) -> np.ndarray:
    return cv2.createCLAHE(4, (4, 4)).apply(photo)


# The gate is shown flaws of these kinds, though not these very ones.
KNOWN: dict[str, Flaw] = {
    **{f"Blur of {sigma} pixels": blur(sigma) for sigma in (1, 2, 3, 6)},
    **{f"Motion along the finger, {n} pixels": motion(n, 1) for n in (5, 9, 15, 21)},
    **{f"Motion across the finger, {n} pixels": motion(1, n) for n in (9, 21)},
    "A tenth of the size": lambda photo: cv2.resize(
        photo, None, fx=0.1, fy=0.1, interpolation=cv2.INTER_AREA
    ),
    "Negative": negative,
    "Upside down": upside_down,
    "Mirrored": np.fliplr,
    "Glare": _glare,
    "A hard shadow": _shadow,
    "Interlaced": lambda photo: np.where(np.arange(len(photo))[:, None] % 2, np.roll(photo, 8, 1), photo),
    "Double exposure": lambda photo: photo // 2 + np.roll(photo, (3, 6), (0, 1)) // 2,
    "On its side": np.rot90,
    "Dark and noisy": lambda photo: clipped(photo / 12 + _rng.normal(0, 1, photo.shape)),
}
# The gate is never shown these, but settings were chosen with them in view, and the network learns their kin.
UNSHOWN: dict[str, Flaw] = {
    "JPEG of quality 12": lambda photo: cv2.imdecode(cv2.imencode(".jpg", photo, [1, 12])[1], 0),
    "Stripes": lambda photo: clipped(photo * (1 + 0.06 * np.sin(np.arange(photo.shape[1]) / 2))),
    "Smoothed by a median": lambda photo: cv2.medianBlur(photo, 7),
    "Half covered": lambda photo: np.where(np.arange(photo.shape[1]) < photo.shape[1] // 2, 90, photo),
    "A quarter cut off": lambda photo: photo[:, : 3 * photo.shape[1] // 4],
    "Dust on the sensor": _dust,
    "A date stamp": _stamp,
    "A scratch on the glass": _scratch,
    "Dithered": lambda photo: np.asarray(Image.fromarray(photo).convert("1").convert("L")),
    "Contrast equalised": _equalised,
    "Oversharpened": lambda photo: clipped(4.0 * photo - 3.0 * blur(2)(photo)),
}
# The gate is never shown these either, and they had no say in any setting.
UNTRIED: dict[str, Flaw] = {
    "A smudge on the lens": lambda photo: _mixed(photo, blur(5)(photo), _spot(photo, 0.5, 0.7, 0.4)),
    "Vignetted": lambda photo: clipped(photo * _spot(photo, 0.5, 1, 0.9)),
    "Squeezed between bars": lambda photo: np.pad(photo, ((0, 0), (20, 20)), constant_values=128),
    "Tilted by 15 degrees": lambda photo: np.asarray(Image.fromarray(photo).rotate(15, fillcolor=128)),
}
