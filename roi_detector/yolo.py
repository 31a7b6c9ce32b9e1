"""Reads and writes sets of labelled photos in the YOLO format of Ultralytics and Roboflow."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from revoca_core.datasets import images_below
from revoca_core.errors import RevocaError
from revoca_core.samples import PARTS
from roi_detector.boxes import Boxes

_SLACK = 0.1  # how far over the edge a coordinate may lie; beyond that it is probably in pixels


@dataclass(frozen=True)
class Photo:
    """An image file and its boxes, as fractions of the upright image."""

    path: Path
    boxes: Boxes


@dataclass(frozen=True)
class YoloSet:
    """classes: those that have a box in some split. A class that is only named is not labelled here.

    held_out: the test split, or else the validation split, or else empty. `held_out_name` says which.
    """

    path: Path
    classes: tuple[str, ...]
    train: tuple[Photo, ...]
    held_out: tuple[Photo, ...]
    held_out_name: str

    def summary(self) -> str:
        """One line that says what was read."""
        counts = Counter(label for photo in self.train for label in photo.boxes.labels)
        boxes = ", ".join(f"{counts[name]} {name}" for name in self.classes)
        empty = sum(not len(photo.boxes) for photo in self.train)
        bare = f"; {empty} without boxes" if empty else ""
        held = f"{len(self.held_out)} in the {self.held_out_name} split" if self.held_out else "none held out"
        return f"{self.path}: {len(self.train)} photos to train on ({boxes}{bare}), {held}"


def read_yolo(yaml_path: str | os.PathLike[str]) -> YoloSet:
    """The set that a data.yaml, or a folder that holds one, describes. Images are not opened."""
    path = Path(yaml_path)
    path = path / "data.yaml" if path.is_dir() else path
    try:
        # Every value stays text, or classes named `no` and `007` would become False and 7.
        config = yaml.load(_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise RevocaError(f"{path}{line}: not valid YAML; correct it") from None
    if not isinstance(config, dict) or not config.get("train"):
        raise RevocaError(f"{path}: no `train` entry; give a YOLO data.yaml with `train` and `names`")
    names = _names(path, config.get("names"))
    train = _split(path, config, "train", names)
    if not any(len(photo.boxes) for photo in train):
        raise RevocaError(
            f"{path}: no training image has boxes; put their .txt files in labels/, beside images/"
        )
    held_out: tuple[Photo, ...] = ()
    trained = {photo.path.resolve() for photo in train}
    for key in ("test", "val", "valid"):
        # Ultralytics insists on `val`, so people point it at the training images. Those are not held out.
        held_out = tuple(p for p in _split(path, config, key, names) if p.path.resolve() not in trained)
        if any(len(photo.boxes) for photo in held_out):  # a test split often comes without labels
            break
    used = {label for photo in train + held_out for label in photo.boxes.labels}
    classes = tuple(name for name in dict.fromkeys(names.values()) if name in used)
    return YoloSet(path, classes, train, held_out, "test" if key == "test" else "validation")


def write_yolo(
    folder: str | os.PathLike[str], classes: Sequence[str], items: Iterable[tuple[str, Image.Image, Boxes]]
) -> Path:
    """Writes (file name, upright image, boxes in pixels) as a training split. Returns its data.yaml.

    The folder must be new or empty, because it may hold labels that someone has corrected.
    """
    root = Path(folder)
    if root.is_dir() and any(root.iterdir()):
        raise RevocaError(f"{root}: not empty; name a new folder, so that no corrected label is overwritten")
    images, labels = root / "images" / "train", root / "labels" / "train"
    images.mkdir(parents=True)
    labels.mkdir(parents=True)
    path = root / "data.yaml"
    config = {"train": "images/train", "names": dict(enumerate(classes))}
    path.write_text(yaml.safe_dump(config, allow_unicode=True, sort_keys=False), "utf-8")
    for name, image, boxes in items:
        stem = base = Path(name).stem.lstrip(".") or "photo"
        copies = 1
        while (labels / f"{stem}.txt").exists():
            copies += 1
            stem = f"{base}-{copies}"
        # Saved upright and without EXIF, so that every labelling tool shows the boxes where they belong.
        image.save(images / f"{stem}.jpg", quality=95)
        unit = boxes.scaled(1 / image.width, 1 / image.height)
        rows = (
            f"{classes.index(label)} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n"
            for label, (x, y), (width, height) in zip(unit.labels, unit.centres, unit.sizes, strict=True)
        )
        (labels / f"{stem}.txt").write_text("".join(rows))
    return path


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise RevocaError(f"{path}: {error.strerror}; give the path of a YOLO data.yaml") from None
    except UnicodeDecodeError:
        raise RevocaError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def _names(path: Path, entry: Any) -> dict[int, str]:
    names = {str(index): name for index, name in enumerate(entry)} if isinstance(entry, list) else entry
    if not isinstance(names, dict) or not all(
        index.isdecimal() and isinstance(name, str) and name for index, name in names.items()
    ):
        raise RevocaError(f"{path}: `names` must list the classes, as in `names: [major, minor, nail]`")
    return {int(index): name.lower() if name.lower() in PARTS else name for index, name in names.items()}


def _split(path: Path, config: dict[str, Any], key: str, names: dict[int, str]) -> tuple[Photo, ...]:
    entries = config.get(key) or []
    images: list[Path] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        if entry in ("null", "~"):
            continue
        place = _place(path, str(config.get("path", "")), str(entry))
        if place:
            images += _images(place)
        elif key == "train" or not str(entry).startswith("../"):
            # Roboflow names all three splits, as ../test/images and so on, even those that it left out.
            raise RevocaError(f"{path}: `{key}: {entry}` does not exist; give a path from this file's folder")
    if key == "train" and not images:
        raise RevocaError(f"{path}: `train` holds no images; point it at their folder")
    numbers = 5 if "kpt_shape" in config else None  # in a set of poses, key points follow the box
    return tuple(Photo(image, _boxes(_label_file(image), names, numbers)) for image in images)


def _place(path: Path, root: str, entry: str) -> Path | None:
    """Where an entry points. `path` is often another machine's, and Roboflow's `../` means this folder."""
    root, entry = root.replace("\\", "/"), entry.replace("\\", "/")
    bases = (path.parent / root, path.parent)
    places = (base / name for base in bases for name in (entry.removeprefix("../"), entry))
    return next((place for place in places if place.exists()), None)


def _images(place: Path) -> list[Path]:
    """The images under a folder, or those that a text file lists."""
    if place.is_dir():
        return [place.absolute().joinpath(*names) for names in images_below(place, Counter())]
    lines = (line.strip().replace("\\", "/") for line in _text(place).splitlines())
    listed = [place.absolute().parent / line for line in lines if line]
    if missing := next((image for image in listed if not image.is_file()), None):
        raise RevocaError(
            f"{place}: lists {missing}, which does not exist; give paths from this file's folder"
        )
    return listed


def _label_file(image: Path) -> Path:
    """The last `images` in the path becomes `labels`. Failing that, the labels lie beside the image."""
    beside = image.with_suffix(".txt")
    before, found, after = beside.as_posix().rpartition("/images/")
    apart = Path(f"{before}/labels/{after}")
    return apart if found and apart.exists() else beside


def _boxes(path: Path, names: dict[int, str], numbers: int | None) -> Boxes:
    boxes, labels = [], []
    for number, line in enumerate(_text(path).splitlines() if path.exists() else [], 1):
        if line.strip():
            label, box = _row(f"{path}, line {number}", " ".join(line.split()[:numbers]), names)
            # A stray click in a labelling tool leaves a box without area.
            if (box[2:] > box[:2]).all():
                boxes.append(box)
                labels.append(label)
    return Boxes.certain(boxes, labels)


def _row(where: str, line: str, names: dict[int, str]) -> tuple[str, np.ndarray]:
    """`class x y width height`, or a polygon `class x1 y1 x2 y2 x3 y3 ...`, as a name and clipped corners."""
    form = f"{where}: expected `class x y width height` or a polygon, as numbers between spaces"
    try:
        index, *rest = map(float, line.split())
    except ValueError:
        raise RevocaError(f"{form}; got {line.strip()[:60]!r}") from None
    values = np.array(rest)
    if len(values) < 4 or len(values) % 2:
        raise RevocaError(f"{form}; got {len(values) + 1} numbers")
    if index not in names:
        raise RevocaError(f"{where}: class {index:g} is not among the `names` of data.yaml; add it there")
    points = values.reshape(-1, 2)
    if not (abs(values - 0.5) <= 0.5 + _SLACK).all() or (len(points) == 2 and points[1].min() < 0):
        raise RevocaError(f"{where}: coordinates must be from 0 to 1; divide pixels by the image's size")
    if len(points) == 2:
        points = points[0] + points[1] * [[-0.5], [0.5]]
    return names[int(index)], np.concatenate([points.min(0), points.max(0)]).clip(0, 1)
