"""The finder for uncropped photos of hands and fingers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from revoca_core.data.samples import PARTS, WHOLE, Layout
from revoca_core.errors import InputError, RefusedError
from revoca_core.finders.finder import SEVERAL_FOUND
from revoca_core.images.reading import read_all, read_image
from revoca_core.images.sources import Source
from revoca_core.storage.parts import StoredPart
from revoca_core.wording import option
from roi_detector.detector import Detector
from roi_detector.fingers import (
    cut_parts,
    group_fingers,
    one_finger,
    place_fingers,
    places_for,
    shows_another_hand,
)
from roi_detector.stored import restore_detector

_PHOTOS_FOR_A_LAYOUT = 15


@dataclass(frozen=True)
class HandFinder:
    """Cuts out the parts of each finger. `detector` is what `stored_detector` holds."""

    name: ClassVar[str] = "hands"
    version: ClassVar[int] = 1
    takes: ClassVar[tuple[str, ...]] = (WHOLE,)

    layout: Layout
    shape: tuple[int, ...]
    detector: Detector
    stored_detector: StoredPart

    def find(self, images: Mapping[str, Source]) -> list[np.ndarray | None]:
        image = read_image(images[WHOLE], "RGB")
        found = group_fingers(boxes := self.detector.detect(image))
        if shows_another_hand(boxes, found):
            raise RefusedError("shows more than one hand; show one alone", SEVERAL_FOUND)
        placed = place_fingers(found) if self.layout.fingers > 1 else one_finger(found)
        fingers = [cut_parts(image, finger, self.shape) if finger else {} for finger in placed]
        return [finger.get(part) for finger in fingers for part in self.layout.parts]

    def stored(self) -> StoredPart:
        name, version, settings, arrays = self.stored_detector
        detector = {"name": name, "version": version, "settings": settings}
        own = {"layout": self.layout.as_json(), "shape": self.shape, "detector": detector}
        return StoredPart(self.name, self.version, own, arrays)

    @classmethod
    def restore(cls, part: StoredPart) -> HandFinder:
        layout, shape = Layout.from_json(part.settings["layout"]), tuple(part.settings["shape"])
        stored = StoredPart(**part.settings["detector"], arrays=part.arrays)
        return cls(layout, shape, restore_detector(stored), stored)


def fingers_and_parts(detector: Detector, photos: Sequence[Path]) -> tuple[int, tuple[str, ...]]:
    """How many fingers these photos show, going by some of them, and which parts the detector finds."""
    if not {"major", "minor"} <= set(detector.classes):
        raise InputError(
            f"{option('detector')}: finds {', '.join(detector.classes)}, but fingers need major and minor"
        )
    some = photos[:: -(-len(photos) // _PHOTOS_FOR_A_LAYOUT)]
    counts = read_all(lambda photo: len(group_fingers(detector.detect(read_image(photo, "RGB")))), some)
    return places_for(counts), tuple(part for part in PARTS if part in detector.classes)
