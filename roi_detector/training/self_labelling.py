"""Adds model-labelled nails to photos that label only knuckles.

Nails learnt from other photos do not carry over: the model misses them, and fires on the webs between
fingers. But a nail lies just past the minor knuckle, on the line from the major one. A first model
learns from rough boxes put there, together with the real nails of the other photos. Its detections,
where they continue a labelled finger, then take the rough boxes' place.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np
from PIL import Image

from revoca_core.finders.boxes import Boxes
from roi_detector.detector import Detector
from roi_detector.fingers import Finger, group_fingers
from roi_detector.recipe import DetectorRecipe
from roi_detector.training.examples import Example

log = logging.getLogger("revoca")


def applies(examples: Sequence[Example]) -> bool:
    """Whether some photos teach nails, and others have knuckles but lack them."""
    return any("nail" in example.known for example in examples) and any(map(_lacks_nails, examples))


def with_nails(
    examples: Sequence[Example], recipe: DetectorRecipe, detector: Detector | None
) -> list[Example]:
    """The examples, with a nail on every finger that lacked one: the detector's, or else a rough box."""
    completed, detected, total = [], 0, 0
    for example in examples:
        fingers = _fingers(example, detector, recipe.nail_threshold) if _lacks_nails(example) else []
        # With a knuckle left over, some nail would stay unlabelled and be taught as background.
        if fingers and len(fingers) == len(example.boxes.named("minor")):
            nails = np.array(
                [finger.parts.get("nail", _rough(finger, recipe.nail_size)) for finger in fingers]
            )
            boxes = _plus_nails(example.boxes, nails, np.ones(len(nails)))
            example = Example(example.pixels, boxes, example.known | {"nail"})
            detected, total = (
                detected + sum("nail" in finger.parts for finger in fingers),
                total + len(fingers),
            )
        completed.append(example)
    if detector:
        log.info("The model labelled %d of the %d nails that had no label", detected, total)
    return completed


def _lacks_nails(example: Example) -> bool:
    return {"major", "minor"} <= example.known and "nail" not in example.known


def _fingers(example: Example, detector: Detector | None, threshold: float) -> list[Finger]:
    if detector is None:
        return group_fingers(example.boxes)
    nails = detector.detect(Image.fromarray(example.pixels), threshold).named("nail")
    return group_fingers(_plus_nails(example.boxes, nails.boxes, nails.scores))


def _rough(finger: Finger, size: float) -> np.ndarray:
    return np.tile(finger.tip, 2) + size * (finger.parts["minor"] - np.tile(finger.centre("minor"), 2))


def _plus_nails(boxes: Boxes, nails: np.ndarray, scores: np.ndarray) -> Boxes:
    labels = boxes.labels + ("nail",) * len(nails)
    return Boxes(np.vstack([boxes.boxes, nails]), labels, np.concatenate([boxes.scores, scores]))
