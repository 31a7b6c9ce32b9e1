"""From a photo to named boxes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from revoca_core.finders.boxes import Boxes
from revoca_core.images.reading import resize

GRAIN = 32  # the backbone's deepest stride, which every input's sides are multiples of

# `FasterRCNN.locate`, run by TensorFlow, by LiteRT or on a server.
Locate: TypeAlias = Callable[[np.ndarray], Sequence[Any]]


def at_area(image: Image.Image, side: int) -> Image.Image:
    """The image with the area of a square of `side`, in its own shape."""
    scale = side / math.sqrt(image.width * image.height)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def working_shapes(size: int) -> list[tuple[int, int]]:
    """The heights and widths of working images. A photo is resized to the nearest in aspect ratio."""
    grains = size // GRAIN
    wide = [(GRAIN * rows, GRAIN * round(grains**2 / rows)) for rows in range(1, grains + 1)]
    return wide + [(width, height) for height, width in wide[:-1]]


@dataclass(frozen=True)
class Detector:
    """Finds the classes that its model has learnt. Boxes are in the pixels of the image given.

    `size` and `threshold` are those of its recipe.
    """

    classes: tuple[str, ...]
    size: int
    threshold: float
    locate: Locate

    def detect(self, image: Image.Image, threshold: float | None = None) -> Boxes:
        """The parts in an RGB image that score above `threshold` (by default the recipe's), best first."""
        height, width = min(
            working_shapes(self.size),
            key=lambda shape: abs(math.log(shape[0] * image.width / shape[1] / image.height)),
        )
        # As in training, the photo is first reduced and then interpolated.
        working = resize(at_area(image, self.size), (height, width))
        corners, scores, classes = map(np.asarray, self.locate(working[None]))
        boxes = Boxes(corners.astype(float), tuple(self.classes[i] for i in classes), scores.astype(float))
        sure = boxes.scores > (self.threshold if threshold is None else threshold)
        return boxes.take(sure).scaled(image.width / width, image.height / height)
