"""Labelled photos in memory, and random training batches made from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from revoca_core.finders.boxes import Boxes
from roi_detector.recipe import DetectorRecipe

_HINT_JITTER = 0.14  # of a box's side; it spreads the hints' IoU from about 0.35 to 0.9


@dataclass(frozen=True, eq=False)
class Example:
    """pixels: (height, width, 3), uint8. known: the classes whose every box is labelled here."""

    pixels: np.ndarray
    boxes: Boxes
    known: frozenset[str]


class Batches:
    """Makes the batches that `FasterRCNN.call` takes."""

    def __init__(self, examples: Sequence[Example], classes: Sequence[str], recipe: DetectorRecipe) -> None:
        self.examples, self.classes, self.recipe = examples, list(classes), recipe
        self.most_boxes = max(len(example.boxes) for example in examples)

    def __call__(self, indices: np.ndarray, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], None]:
        rows = [self._row(self.examples[index], rng) for index in indices]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}, None

    def _row(self, example: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        pixels, seen = _moved(example, self.recipe, rng)
        boxes = np.zeros((self.most_boxes, 4), np.float32)
        labels = np.zeros((self.most_boxes, len(self.classes)), np.float32)
        hints = np.zeros((self.recipe.proposals // 2 + 1, 4), np.float32)
        if len(seen):
            boxes[: len(seen)] = seen.boxes
            labels[range(len(seen)), [self.classes.index(label) for label in seen.labels]] = 1
            near = seen.take(rng.integers(len(seen), size=len(hints)))
            shift, growth = rng.normal(0, _HINT_JITTER, (2, len(hints), 2))
            hints[:] = _corners(near.centres + shift * near.sizes, near.sizes * np.exp(growth))
        return {
            "images": _relit(pixels, self.recipe, rng),
            "boxes": boxes,
            "labels": labels,
            "hints": hints,
            "known": np.array([name in example.known for name in self.classes], np.float32),
        }


def _moved(example: Example, recipe: DetectorRecipe, rng: np.random.Generator) -> tuple[np.ndarray, Boxes]:
    """A window on the photo, turned, mirrored and zoomed, and the boxes whose centres are in it."""
    boxes, window = example.boxes, recipe.window
    if len(boxes):
        focus = (boxes.centres.mean(0) + rng.choice(boxes.centres)) / 2
        reduction = min(1.0, recipe.small_box / float(np.median(boxes.sizes)))
    else:
        focus, reduction = rng.uniform(0, example.pixels.shape[1::-1]), 1.0
    zoom = math.exp(rng.uniform(math.log(reduction / recipe.zoom), math.log(recipe.zoom)))
    stretch = recipe.stretch ** rng.uniform(-0.5, 0.5)
    tilt = 45 if rng.random() < recipe.any_angle else recipe.tilt
    turn = cv2.getRotationMatrix2D((0, 0), 90 * int(rng.integers(4)) + rng.uniform(-tilt, tilt), zoom)[:, :2]
    linear = turn * [stretch * rng.choice([-1, 1]), 1 / stretch]
    offset = window * rng.uniform(0.3, 0.7, 2) - linear @ focus
    # Boxes count from a pixel's corner, OpenCV from its centre.
    matrix = np.column_stack([linear, offset + linear.sum(1) / 2 - 0.5])
    fill = example.pixels[rng.integers(len(example.pixels)), 0].tolist()
    pixels = cv2.warpAffine(example.pixels, matrix, (window, window), borderValue=fill)
    # Parts are round, so a box follows the ellipse inside it. Its corners would make it grow as it turns.
    centres, sizes = boxes.centres @ linear.T + offset, np.sqrt(boxes.sizes**2 @ linear.T**2)
    moved = Boxes.certain(_corners(centres, sizes).clip(0, window), boxes.labels)
    return pixels, moved.take(((centres > 0) & (centres < window)).all(1))


def _relit(pixels: np.ndarray, recipe: DetectorRecipe, rng: np.random.Generator) -> np.ndarray:
    """Another skin, background and lamp."""
    gamma, saturation, exposure = np.exp(rng.normal(0, recipe.lighting, 3) * [1, 1, 0.6])
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    if rng.random() < recipe.recolour:
        mix = rng.dirichlet([0.5] * 3, 3)
    mix *= exposure * np.exp(rng.normal(0, recipe.lighting / 4, (3, 1)))
    curve = (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    return cv2.transform(cv2.LUT(pixels, curve), mix)


def _corners(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
