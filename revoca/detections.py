"""What `revoca detect` writes: drawings, crops and labels."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from revoca_core.datasets import flat_subject
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.images import read_image
from roi_detector.boxes import Boxes
from roi_detector.drawing import draw_boxes
from roi_detector.fingers import cut_parts, group_fingers, place_fingers
from roi_detector.yolo import write_yolo

_CROP_SIZE = (96, 192)  # twice what FDFNet's recipes take
_CAMERA_PREFIXES = {"img", "image", "dsc", "dscf", "dscn", "pxl", "photo"}  # IMG_1.jpg names nobody


class Detections:
    """Photos with their boxes. No file is overwritten, for it may be a photo or a correction."""

    def __init__(self, photos: Sequence[Place], boxes: Sequence[Boxes]) -> None:
        self._photos = [Path(photo).parent.resolve() / Path(photo).name for photo in photos]
        self._boxes = boxes
        self._root = Path(os.path.commonpath([photo.parent for photo in self._photos]))

    def write_drawings(self, folder: Place) -> None:
        for name, image, boxes in self._upright():
            _save(draw_boxes(image, boxes), Path(folder, name).with_name(f"{name.name}.boxes.jpg"))

    def write_labels(self, folder: Place, classes: Sequence[str]) -> None:
        """A YOLO set, to be corrected and trained on."""
        write_yolo(folder, classes, ((name.name, image, boxes) for name, image, boxes in self._upright()))

    def write_crops(self, folder: Place) -> list[str]:
        """FOLDER/PART/SUBJECT/PHOTO.png. Each finger of a hand is a subject. Returns why photos gave none."""
        failures = []
        for name, image, boxes in self._upright():
            fingers = group_fingers(boxes)
            try:
                placed = [*fingers] if len(fingers) == 1 else place_fingers(fingers)
            except RevocaError as error:
                failures.append(f"{name}: {error}")
                continue
            subject, photo = self._subject(name), Path(*name.parts[1:] or name.parts).with_suffix(".png")
            for place, finger in enumerate(placed, 1):
                owner = f"{subject}-finger{place}" if len(placed) > 1 else subject
                for part, pixels in (cut_parts(image, finger, _CROP_SIZE) if finger else {}).items():
                    _save(Image.fromarray(pixels), Path(folder, part, owner, photo))
        return failures

    def _upright(self) -> Iterator[tuple[Path, Image.Image, Boxes]]:
        """Each photo with its name below the folder that holds them all."""
        for photo, boxes in zip(self._photos, self._boxes, strict=True):
            yield photo.relative_to(self._root), read_image(photo, "RGB"), boxes

    def _subject(self, name: Path) -> str:
        """As in a data set: the top folder, or the start of a flat name, or else the photos' own folder."""
        if len(name.parts) > 1:
            return name.parts[0]
        prefix = flat_subject(name.name).lstrip(".")
        return prefix if prefix and prefix.lower() not in _CAMERA_PREFIXES else self._root.name


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        raise RevocaError(f"{path}: exists already; remove it, or name a new folder")
    image.save(path)
