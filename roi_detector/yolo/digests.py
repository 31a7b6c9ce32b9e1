"""Tells whether YOLO sets have changed."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from roi_detector.yolo.sets import YoloSet


def yolo_digests(sets: Sequence[YoloSet]) -> list[str]:
    """One digest for each set, of its photos and their labels."""
    digests = []
    for labelled in sets:
        whole = hashlib.sha256()
        for photo in (*labelled.train, *labelled.held_out):
            whole.update(
                photo.path.read_bytes() + photo.boxes.boxes.tobytes() + repr(photo.boxes.labels).encode()
            )
        digests.append(whole.hexdigest())
    return digests
