"""Spoils good pictures as people spoil photos. The gate learns from such copies, and so does FDFNet.

Each function takes a grey uint8 image and gives one of the same size. At a `strength` of 1 a blur is just
bad enough to make strangers look alike to a network that has never met it. `cut_short`, `turned` and
`with_random_flaw` take colour too.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

_SIDE = 48  # lengths are in pixels of an image whose shorter side has this many


def blurred(image: np.ndarray, strength: float = 1) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), strength * min(image.shape) / _SIDE)


def shaken(image: np.ndarray, degrees: float, strength: float = 1) -> np.ndarray:
    """Blurred by a straight movement."""
    length = 5 * strength * min(image.shape) / _SIDE
    reach = int(length / 2) + 1
    line = np.zeros((2 * reach + 1,) * 2, np.float32)
    line[reach] = np.clip(length / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
    kernel = cv2.warpAffine(line, cv2.getRotationMatrix2D((reach, reach), degrees, 1), line.shape[::-1])
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def doubled(image: np.ndarray, down: int, across: int) -> np.ndarray:
    """Exposed twice, so many pixels apart, as the two fields of an interlaced frame are."""
    return image // 2 + np.roll(image, (down, across), (0, 1)) // 2


def grainy(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _as_pixels(image + rng.normal(0, image.std() / 3, image.shape))


def compressed(image: np.ndarray, quality: int) -> np.ndarray:
    _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))


def overexposed(image: np.ndarray, share: float) -> np.ndarray:
    """With this share of the pixels, the brightest, all at one level."""
    return np.minimum(image, np.uint8(np.quantile(image, 1 - share)))


def covered(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With up to a third of it behind something flat."""
    height, width = image.shape
    rows = rng.integers(height // 6, height)
    columns = min(rng.integers(width // 6, width), image.size // 3 // rows)
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    result = image.copy()
    result[top : top + rows, left : left + columns] = np.clip(image.mean() + rng.normal(0, 20), 0, 255)
    return result


def marked(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a lighter or darker pattern that belongs to the camera: a scratch, a spot, a shadow or stripes."""
    along, across = _random_axes(image, rng)
    kind = rng.random()
    if kind < 0.5:
        pattern = np.exp(-(((across + rng.normal(0, 0.005) * along**2) / rng.uniform(0.6, 2)) ** 2))
    elif kind < 0.7:
        pattern = np.exp(-(along**2 + across**2) / rng.uniform(1.5, 12) ** 2)
    elif kind < 0.9:
        pattern = np.clip(across / rng.uniform(1, 8), 0, 1)
    else:
        pattern = np.sin(across / rng.uniform(0.6, 2)) / 4
    return _as_pixels(image * (1 + rng.choice([-1, 1]) * rng.uniform(0.08, 0.5) * pattern))


def shadowed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _as_pixels(image * (1 - np.clip(_random_axes(image, rng)[1] / 4, 0, 1) / 2))


def glaring(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _as_pixels(image + 220 * np.exp(-np.sum(np.square(_random_axes(image, rng)), axis=0) / 10**2))


def cropped(image: np.ndarray) -> np.ndarray:
    """Cut too closely on every side."""
    top, left = (side // 5 for side in image.shape)
    return cv2.resize(image[top:-top, left:-left], image.shape[::-1], interpolation=cv2.INTER_CUBIC)


def cut_short(image: np.ndarray, left: bool) -> np.ndarray:
    """Without its left third, or its right."""
    third = image.shape[1] // 3
    kept = image[:, third:] if left else image[:, :-third]
    return cv2.resize(kept, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def turned(image: np.ndarray, quarters: int) -> np.ndarray:
    return cv2.resize(np.ascontiguousarray(np.rot90(image, quarters)), image.shape[1::-1])


def with_random_flaw(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A view for training. Marks are the commonest, because the gate cannot tell them from scars."""
    if image.ndim == 3:
        seed = rng.integers(2**63)  # so that every channel gets the same flaw
        channels = (np.ascontiguousarray(channel) for channel in image.transpose(2, 0, 1))
        return np.dstack([with_random_flaw(channel, np.random.default_rng(seed)) for channel in channels])
    views: list[tuple[int, Callable[[], np.ndarray]]] = [
        (2, lambda: blurred(image, rng.uniform(0.5, 1.5))),
        (8, lambda: marked(image, rng)),
        (4, lambda: shaken(image, rng.uniform(0, 180), rng.uniform(0.6, 1.8))),
        (1, lambda: doubled(image, *rng.integers(-3, 4, 2))),
        (1, lambda: compressed(image, int(rng.integers(10, 60)))),
        (1, lambda: covered(image, rng)),
        (1, lambda: overexposed(image, rng.uniform(0.1, 0.5))),
        (1, lambda: np.invert(image)),
        (1, lambda: np.flipud(image)),
    ]
    weights = np.array([weight for weight, _ in views])
    return views[rng.choice(len(views), p=weights / weights.sum())][1]()


def _random_axes(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's place along and across a random line through a random point of the image."""
    y, x = (np.indices(image.shape) - rng.uniform(0, image.shape)[:, None, None]) * _SIDE / min(image.shape)
    angle = rng.uniform(0, 2 * np.pi)
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _as_pixels(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)
