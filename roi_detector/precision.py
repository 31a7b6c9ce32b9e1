"""How well boxes are found: average precision as COCO defines it, and the paper's accuracy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from revoca_core.errors import InputError
from revoca_core.finders.boxes import Boxes
from revoca_core.images.reading import read_image
from roi_detector.detector import Detector
from roi_detector.yolo.sets import YoloSet

_OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class ClassResult:
    """One class's figures, as fractions.

    ap50, ap: average precision at IoU 0.5, and its mean over IoU 0.5 to 0.95.
    accuracy50: the share of the true boxes that a reported box overlaps by IoU 0.5 or more.
    boxes: how many true boxes there are.
    recall, precision: (101,), the interpolated curve at IoU 0.5.
    """

    ap50: float
    ap: float
    accuracy50: float
    boxes: int
    recall: np.ndarray
    precision: np.ndarray


def evaluate_detector(detector: Detector, sets: Sequence[YoloSet]) -> dict[str, ClassResult]:
    """Each class's result on the held-out photos of the sets that label it."""
    pairs: dict[str, list[tuple[Boxes, Boxes]]] = {name: [] for name in detector.classes}
    for labelled in sets:
        for photo in labelled.held_out:
            image = read_image(photo.path, "RGB")
            found, truth = detector.detect(image, threshold=0), photo.boxes.scaled(*image.size)
            for name in pairs.keys() & labelled.classes:
                pairs[name].append((found.named(name), truth.named(name)))
    results = {
        name: score_class(photos, detector.threshold)
        for name, photos in pairs.items()
        if any(len(truth) for _, truth in photos)
    }
    if not results:
        raise InputError(
            f"{', '.join(str(labelled.path) for labelled in sets)}: no held-out photo has a box of "
            f"{', '.join(detector.classes)}; add a `test` or `val` split"
        )
    return results


def score_class(photos: Sequence[tuple[Boxes, Boxes]], threshold: float) -> ClassResult:
    """One class's result from each photo's (found, true) boxes. Those above `threshold` are reported."""
    total = sum(len(truth) for _, truth in photos)
    scores = np.concatenate([found.scores for found, _ in photos])
    order = np.argsort(-scores, kind="stable")
    hits = np.hstack([_hits(found, truth) for found, truth in photos])[:, order]
    curves = np.array([_curve(row, total) for row in hits])
    accuracy = hits[0, scores[order] > threshold].sum() / total
    return ClassResult(
        float(curves[0].mean()), float(curves.mean()), float(accuracy), total, _RECALLS, curves[0]
    )


def _hits(found: Boxes, truth: Boxes) -> np.ndarray:
    """(overlaps, found). From the best score down, a box claims the free true box that it overlaps most."""
    # Keras has an IoU, but a served detector is evaluated without importing it.
    a, b = found.boxes[:, None], truth.boxes[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    overlaps = shared / (found.sizes.prod(1)[:, None] + truth.sizes.prod(1) - shared)
    hits = np.zeros((len(_OVERLAPS), len(found)), bool)
    for level, least in enumerate(_OVERLAPS):
        free = np.ones(len(truth))
        for row in np.argsort(-found.scores, kind="stable"):
            if (overlaps[row] * free).max(initial=0) >= least:
                hits[level, row] = True
                free[np.argmax(overlaps[row] * free)] = 0
    return hits


def _curve(hits: np.ndarray, total: int) -> np.ndarray:
    """The best precision at each recall or beyond, from hits in order of falling score."""
    right = np.cumsum(hits)
    precision = np.append(right / np.arange(1, len(hits) + 1), 0)
    return np.maximum.accumulate(precision[::-1])[::-1][np.searchsorted(right / total, _RECALLS)]
