"""Finds the YOLO label file of each photo, and reads its rows."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from revoca_core.errors import InputError
from revoca_core.finders.boxes import Boxes
from revoca_core.images.reading import is_image

_SLACK = 0.1  # how far over the edge a coordinate may lie; beyond that it is probably in pixels
_STARTS_WITH_ROW = re.compile(r"\s*\d\S*[ \t]+[-\d.]")  # and so is no classes.txt or README.txt


def read_text(path: Path) -> str:
    """The file's text, also in the UTF-16 that Windows tools write."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of a YOLO data.yaml") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


@dataclass(frozen=True)
class LabelReader:
    """names: the classes by number. poses: whether key points follow each box.

    left_out: for each reason, where something was found that gave no photo or no box.
    """

    names: dict[int, str]
    poses: bool
    left_out: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def read(self, photos: Sequence[Path]) -> list[Boxes]:
        """Each photo's boxes, as fractions of it. A photo without a label file has none."""
        by_folder = defaultdict(set)
        for photo in photos:
            by_folder[photo.parent].add(photo)
        files: dict[Path, Path | None] = {}
        for folder, inside in by_folder.items():
            files |= self._label_files(folder, inside)
        return [self._boxes(files[photo]) for photo in photos]

    def _label_files(self, folder: Path, photos: set[Path]) -> dict[Path, Path | None]:
        """Each image's label file. Failing an exact name, names match as on Windows and macOS."""
        beside = _files_in(folder)
        images = photos | set(filter(is_image, beside))
        texts = [
            file for file in (*beside, *_files_in(_label_folder(folder))) if file.suffix.lower() == ".txt"
        ]
        exact, stems = {text.stem: text for text in texts}, {image.stem for image in images}
        loose = {_folded(stem): text for stem, text in exact.items() if stem not in stems}
        found = {
            image: exact.get(image.stem) or loose.get(_folded(image.stem)) or loose.get(_folded(image.name))
            for image in images
        }
        unlabelled = min((photo for photo in photos if not found[photo]), default=None)
        others = {_folded(file.stem): file for file in set(beside) - images - set(texts)}
        for stray in sorted(set(loose.values()) - set(found.values())):
            if not _STARTS_WITH_ROW.match(stray.read_text("utf-8-sig", "ignore").replace("\0", "")):
                continue
            if unread := others.get(_folded(stray.stem)):
                raise InputError(f"{unread}: has labels, but its format is not read; save it as JPEG or PNG")
            if unlabelled:
                raise InputError(
                    f"{stray}: labels no photo, while {unlabelled} has no label file; give it its photo's "
                    "name, or remove it"
                )
            self.left_out["label files without a photo"].add(str(stray))
        return found

    def _boxes(self, path: Path | None) -> Boxes:
        boxes, labels = [], []
        for number, line in enumerate(read_text(path).splitlines() if path else [], 1):
            if words := line.split():
                where = f"{path}, line {number}"
                label, box = _row(where, words[:5] if self.poses else words, self.names)
                if (box[2:] > box[:2]).all():
                    boxes.append(box)
                    labels.append(label)
                else:  # a stray click in a labelling tool
                    self.left_out["boxes without area"].add(where)
        return Boxes.certain(boxes, labels)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _files_in(folder: Path) -> list[Path]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(entry for entry in entries if not entry.name.startswith(".") and not entry.is_dir())


def _label_folder(folder: Path) -> Path:
    """The last `images` in the path becomes `labels`, in capitals or not. Without one, it is `folder`."""
    images = next((above for above in (folder, *folder.parents) if _folded(above.name) == "images"), None)
    if images is None:
        return folder
    place = images.parent
    for name in ("labels", *folder.relative_to(images).parts):
        alike = (entry for entry in place.glob("*") if _folded(entry.name) == _folded(name))
        place = place / name if (place / name).exists() else next(alike, place / name)
    return place


def _row(where: str, words: list[str], names: dict[int, str]) -> tuple[str, np.ndarray]:
    """`class x y width height`, or a polygon `class x1 y1 x2 y2 x3 y3 ...`, as a name and clipped corners."""
    form = f"{where}: expected `class x y width height` or a polygon, as numbers between spaces"
    try:
        index, *rest = map(float, words)
    except ValueError:
        raise InputError(f"{form}; got {' '.join(words)[:60]!r}") from None
    values = np.array(rest)
    if len(values) < 4 or len(values) % 2:
        raise InputError(f"{form}; got {len(values) + 1} numbers")
    if index not in names:
        raise InputError(f"{where}: class {index:g} is not among the `names` of data.yaml; add it there")
    points = values.reshape(-1, 2)
    if len(points) > 2 and (extra := _other_reading(points)):
        raise InputError(
            f"{where}: may be a polygon or {extra}, or else close the polygon by repeating its first point"
        )
    if not (abs(values - 0.5) <= 0.5 + _SLACK).all() or (len(points) == 2 and points[1].min() < 0):
        raise InputError(f"{where}: coordinates must be from 0 to 1; divide pixels by the image's size")
    if len(points) == 2:
        points = points[0] + points[1] * [[-0.5], [0.5]]
    return names[int(index)], np.concatenate([points.min(0), points.max(0)]).clip(0, 1)


def _other_reading(points: np.ndarray) -> str | None:
    """What else a row that has the length of a polygon may be, with what to do then."""
    centre, size, last = points[0], points[1], points[-1]
    if (last == centre).all() or not np.isfinite(points).all() or points[:2].max() > 1 + _SLACK:
        return None
    # A track's number is whole. So is a corner on the photo's edge, but then others lie near that edge too.
    numbered = (last % 1 == 0).any() if len(points) == 3 else last[1] >= 1 > points[:-1, 1].max() + _SLACK
    if numbered:
        return "a tracker's row; remove the confidence and the track's number"
    # Key points lie in their box, or at 0 0 if hidden. A polygon's second corner is like the others.
    in_box = (abs(points - centre) <= size / 2).all(axis=1)
    if (size / 2 <= centre).all() and not in_box[1] and (in_box | ~points.any(axis=1))[2:].all():
        return "a box with key points; add `kpt_shape` to data.yaml"
    return None
