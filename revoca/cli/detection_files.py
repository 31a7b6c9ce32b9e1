"""What `revoca detect` writes: drawings, crops and labels."""

from __future__ import annotations

import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from revoca_core.data.flat_names import flat_subjects, is_visit
from revoca_core.data.samples import PARTS
from revoca_core.errors import InputError, RefusedError
from revoca_core.finders.boxes import Boxes
from revoca_core.images.reading import read_image
from revoca_core.images.sources import Source, describe
from revoca_core.names import subject_name
from revoca_core.paths import Place
from roi_detector.drawing import draw_boxes
from roi_detector.fingers import PLACES, cut_parts, group_fingers, one_finger, place_fingers, places_for
from roi_detector.yolo.sets import write_yolo

log = logging.getLogger("revoca")

_CROP_SIZE = (96, 192)  # twice what FDFNet's recipes take


class Detections:
    """Photos with their boxes. No file is overwritten, for it may be a photo or a correction."""

    def __init__(self, photos: Sequence[Source], boxes: Sequence[Boxes]) -> None:
        """The photos are read again, so those that are no files must have been through `receive`."""
        self._photos, self._boxes = photos, boxes
        files = {
            index: Path(photo).parent.resolve() / Path(photo).name
            for index, photo in enumerate(photos)
            if isinstance(photo, str | os.PathLike)
        }
        self._root = Path(os.path.commonpath([file.parent for file in files.values()] or [Path()]))
        self._piped = [photo for index, photo in enumerate(photos) if index not in files]
        self._names = [
            files[index].relative_to(self._root) if index in files else Path(f"piped-{index + 1}")
            for index in range(len(photos))
        ]

    def write_drawings(self, folder: Place) -> None:
        for name, image, boxes in self._upright():
            _save(draw_boxes(image, boxes), Path(folder, name).with_name(f"{name.name}.boxes.jpg"))

    def write_labels(self, folder: Place, classes: Sequence[str]) -> None:
        """A YOLO set, to be corrected and trained on."""
        write_yolo(folder, classes, ((name.name, image, boxes) for name, image, boxes in self._upright()))

    def write_crops(self, folder: Place, subject: str | None = None) -> list[str]:
        """FOLDER/PART/SUBJECT/PHOTO.png. Each finger of a hand is a subject. Returns why photos gave none.

        Without a `subject`, each photo's path names its own.
        """
        owners = self._subjects() if subject is None else [_folder_name(subject)] * len(self._names)
        found = [group_fingers(boxes) for boxes in self._boxes]
        hands = places_for([len(fingers) for fingers in found if fingers] or [0]) > 1
        suffixes = [f"-finger{place + 1}" for place in range(PLACES)] if hands else [""]
        subjects = sorted(set(owners))
        for part, owner, suffix in itertools.product(PARTS, subjects, suffixes):
            if (taken := Path(folder, part, owner + suffix)).exists():  # it may be another person's
                raise InputError(f"{taken}: exists already; give all of a subject's photos in one call")
        log.info("Filing the crops under the subjects %s", ", ".join(subjects))
        failures = []
        for (name, image, _), fingers, owner in zip(self._upright(), found, owners, strict=True):
            try:
                placed = place_fingers(fingers) if hands else one_finger(fingers)
            except RefusedError as error:
                failures.append(f"{name}: {error}")
                continue
            photo = Path(*name.parts[1:] if owner == name.parts[0] else name.parts).with_suffix(".png")
            for suffix, finger in zip(suffixes, placed, strict=True):
                for part, pixels in (cut_parts(image, finger, _CROP_SIZE) if finger else {}).items():
                    _save(Image.fromarray(pixels), Path(folder, part, owner + suffix, photo))
        return failures

    def _upright(self) -> Iterator[tuple[Path, Image.Image, Boxes]]:
        """Each photo with its name below the folder that holds them all."""
        for name, photo, boxes in zip(self._names, self._photos, self._boxes, strict=True):
            yield name, read_image(photo, "RGB"), boxes

    def _subjects(self) -> list[str]:
        """As in a data set: the top folder, or the start of a flat name, or else the photos' own folder."""
        if self._piped:
            raise InputError(
                f"{describe(self._piped[0])}: has no path to name its subject; add --subject NAME"
            )
        flat = flat_subjects(
            (name.name for name in self._names if len(name.parts) == 1),
            self._root,
            "give one subject's photos at a time, with --subject NAME",
        )
        return [flat.get(str(name), "").lstrip(".") or self._folder_of(name) for name in self._names]

    def _folder_of(self, name: Path) -> str:
        home = self._root.joinpath(*name.parent.parts[:1])
        if is_visit(home.name) or not home.name:  # a guess could make one subject of two people
            raise InputError(
                f"{home}: its name may be a visit's or a subject's; give one subject's photos at a time, "
                "with --subject NAME"
            )
        return home.name


def _folder_name(subject: str) -> str:
    name = subject_name(subject)
    if name.startswith(".") or Path(name).name != name:
        raise InputError(f"--subject {name}: cannot name a folder; leave out slashes and a leading dot")
    return name


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        raise InputError(f"{path}: exists already; remove it, or name a new folder")
    image.save(path)
