"""Adds model-labelled nails to photos that label only knuckles.

Nails learnt from other photos do not carry over well: the model misses some, and fires on the webs
between fingers. But a nail lies just past the minor knuckle, on the line from the major one, so the
labelled knuckles tell its good guesses from its bad ones.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from roi_detector.boxes import Boxes
from roi_detector.detector import Detector
from roi_detector.examples import Example
from roi_detector.fingers import group_fingers


def applies(examples: Sequence[Example]) -> bool:
    """Whether some photos teach nails, and others have knuckles but lack them."""
    return any("nail" in example.known for example in examples) and any(map(lacks_nails, examples))


def lacks_nails(example: Example) -> bool:
    return {"major", "minor"} <= example.known and "nail" not in example.known


def with_nails(example: Example, detector: Detector, threshold: float) -> Example:
    """The example with the detected nails that continue its fingers.

    Only when every finger has its nail does the rest of the photo count as free of nails.
    """
    guesses = detector.detect(Image.fromarray(example.pixels), threshold).named("nail")
    fingers = group_fingers(_plus_nails(example.boxes, guesses.boxes, guesses.scores))
    nails = np.reshape([finger.parts["nail"] for finger in fingers if "nail" in finger.parts], (-1, 4))
    complete = len(nails) == len(example.boxes.named("minor"))
    known = example.known | {"nail"} if complete else example.known
    return Example(example.pixels, _plus_nails(example.boxes, nails, np.ones(len(nails))), known)


def _plus_nails(boxes: Boxes, nails: np.ndarray, scores: np.ndarray) -> Boxes:
    labels = boxes.labels + ("nail",) * len(nails)
    return Boxes(np.vstack([boxes.boxes, nails]), labels, np.concatenate([boxes.scores, scores]))
