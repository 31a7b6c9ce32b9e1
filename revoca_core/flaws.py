"""Spoils good pictures as people spoil photos. The gate learns from such copies, and so does FDFNet.

Each function takes a grey uint8 image and gives one of the same size. At a `strength` of 1 the flaw is just
bad enough to make strangers look alike to a network that has never met it.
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


def grainy(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (image + rng.normal(0, image.std() / 3, image.shape)).round().clip(0, 255).astype(np.uint8)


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


def cropped(image: np.ndarray, strength: float = 1) -> np.ndarray:
    """Cut too closely."""
    top, left = (max(round(strength * side / 5), 1) for side in image.shape)
    return cv2.resize(image[top:-top, left:-left], image.shape[::-1], interpolation=cv2.INTER_CUBIC)


def turned(image: np.ndarray, quarters: int) -> np.ndarray:
    return cv2.resize(np.ascontiguousarray(np.rot90(image, quarters)), image.shape[::-1])


def with_random_flaw(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A view for training. More than half are blurred, which is the commonest flaw and the most harmful."""
    views: list[tuple[int, Callable[[], np.ndarray]]] = [
        (2, lambda: blurred(image, rng.uniform(0.5, 1.5))),
        (4, lambda: shaken(image, rng.uniform(0, 180), rng.uniform(0.6, 1.8))),
        (1, lambda: compressed(image, int(rng.integers(10, 60)))),
        (1, lambda: covered(image, rng)),
        (1, lambda: overexposed(image, rng.uniform(0.1, 0.5))),
        (1, lambda: np.invert(image)),
        (1, lambda: np.flipud(image)),
    ]
    weights = np.array([weight for weight, _ in views])
    return views[rng.choice(len(views), p=weights / weights.sum())][1]()
