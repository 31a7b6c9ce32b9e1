"""From a photo to named boxes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
from PIL import Image

from roi_detector.boxes import Boxes
from roi_detector.recipe import DetectorRecipe


class Locator(Protocol):
    """What `Detector` needs of `FasterRCNN`. A client of a model server can stand in for it."""

    classes: tuple[str, ...]
    recipe: DetectorRecipe

    def locate(self, images: np.ndarray) -> Mapping[str, Any]: ...

    def propose(self, images: np.ndarray) -> Mapping[str, Any]: ...


def at_area(image: Image.Image, side: int) -> Image.Image:
    """The image with the area of a square of `side`, in its own shape."""
    scale = side / math.sqrt(image.width * image.height)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


class Detector:
    """Finds the classes that its model has learnt. Boxes are in the pixels of the image given."""

    def __init__(self, model: Locator) -> None:
        self.model = model
        self.classes = tuple(model.classes)

    def detect(self, image: Image.Image, threshold: float | None = None) -> Boxes:
        """The parts in an RGB image that score above `threshold` (by default the recipe's), best first."""
        return self._run(
            self.model.locate, image, self.model.recipe.threshold if threshold is None else threshold
        )

    def proposals(self, image: Image.Image) -> Boxes:
        """The regions that the first stage hands to the second."""
        return self._run(self.model.propose, image, 0)

    def _run(
        self, stage: Callable[[np.ndarray], Mapping[str, Any]], image: Image.Image, least: float
    ) -> Boxes:
        # The graph can resize too, but Pillow is faster on a large photo and a server is sent less.
        small = at_area(image, self.model.recipe.size)
        found = {name: np.asarray(value)[0] for name, value in stage(np.asarray(small)[None]).items()}
        labels = tuple(self.classes[index] for index in found["classes"])
        boxes = Boxes(found["boxes"].astype(float), labels, found["scores"].astype(float))
        return boxes.take(boxes.scores > least).scaled(image.width / small.width, image.height / small.height)
