"""Reads and writes sets of labelled photos in the YOLO format of Ultralytics and Roboflow."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from PIL import Image

from revoca_core.data.datasets import images_below
from revoca_core.data.samples import PARTS
from revoca_core.errors import InputError
from revoca_core.finders.boxes import Boxes
from revoca_core.images.reading import is_image
from revoca_core.paths import Place, path_of
from roi_detector.yolo.labels import LabelReader, read_text

_TRAINING_KEYS = ("train", "training")
_HELD_OUT_KEYS = {
    "test": "test",
    "testing": "test",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
}


class _Loader(yaml.BaseLoader):
    """Every value stays text, or classes named `no` and `007` would become False and 7."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keys go into lower case. Of a key that is given twice, YAML would silently keep the last."""
        found: dict[str, Any] = {}
        for key, value in node.value:
            name, entry = str(key.value).lower(), self.construct_object(value, deep)
            if found.setdefault(name, entry) != entry:
                raise yaml.MarkedYAMLError(problem=f"`{name}` is given twice", problem_mark=key.start_mark)
        return found


@dataclass(frozen=True)
class Photo:
    """An image file and its boxes, as fractions of the upright image."""

    path: Path
    boxes: Boxes


@dataclass(frozen=True)
class YoloSet:
    """classes: those that have a box in some split. A class that is only named is not labelled here.

    held_out: the test split, or else the validation split, or else empty. `held_out_name` says which.
    left_out: what was found and not used, in words.
    """

    path: Path
    classes: tuple[str, ...]
    train: tuple[Photo, ...]
    held_out: tuple[Photo, ...]
    held_out_name: str
    left_out: tuple[str, ...] = ()

    def summary(self) -> str:
        """One line that says what was read."""
        counts = Counter(label for photo in self.train for label in photo.boxes.labels)
        boxes = ", ".join(f"{counts[name]} {name}" for name in self.classes)
        empty = sum(not len(photo.boxes) for photo in self.train)
        bare = f"; {empty} without boxes" if empty else ""
        held = f"{len(self.held_out)} in the {self.held_out_name} split" if self.held_out else "none held out"
        if empty := sum(not len(photo.boxes) for photo in self.held_out):
            held += f" ({empty} without boxes)"
        unused = "".join(f"; left out {what}" for what in self.left_out)
        return f"{self.path}: {len(self.train)} photos to train on ({boxes}{bare}), {held}{unused}"


def read_yolo(yaml_path: Place) -> YoloSet:
    """The set that a data.yaml, or a folder that holds one, describes. Images are not opened."""
    path = path_of(yaml_path)
    path = path / "data.yaml" if path.is_dir() else path
    try:
        config = yaml.load(read_text(path), _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = f" ({problem})" if (problem := getattr(error, "problem", None)) else ""
        raise InputError(f"{path}{line}: not valid YAML{cause}; correct it") from None
    if not isinstance(config, dict) or not any(map(config.get, _TRAINING_KEYS)):
        raise InputError(f"{path}: no `train` entry; give a YOLO data.yaml with `train` and `names`")
    names = _names(path, config.get("names"))
    labels = LabelReader(names, poses="kpt_shape" in config)
    train = tuple(photo for key in _TRAINING_KEYS for photo in _split(path, config, key, labels))
    if not train:
        raise InputError(f"{path}: `train` holds no images; point it at their folder")
    if not any(len(photo.boxes) for photo in train):
        raise InputError(
            f"{path}: no training image has boxes; put their .txt files in labels/, beside images/"
        )
    _refuse_unknown_splits(path, config, train[0].path)
    held_out: tuple[Photo, ...] = ()
    trained = {photo.path.resolve() for photo in train}
    for key in _HELD_OUT_KEYS:
        # Ultralytics insists on `val`, so people point it at the training images. Those are not held out.
        held_out = tuple(p for p in _split(path, config, key, labels) if p.path.resolve() not in trained)
        if any(len(photo.boxes) for photo in held_out):  # a test split often comes without labels
            break
    used = {label for photo in train + held_out for label in photo.boxes.labels}
    classes = tuple(name for name in dict.fromkeys(names.values()) if name in used)
    left_out = tuple(f"{what} ({len(at)}, such as {min(at)})" for what, at in labels.left_out.items())
    return YoloSet(path, classes, train, held_out, _HELD_OUT_KEYS[key], left_out)


def write_yolo(
    folder: str | os.PathLike[str], classes: Sequence[str], items: Iterable[tuple[str, Image.Image, Boxes]]
) -> Path:
    """Writes (file name, upright image, boxes in pixels) as a training split. Returns its data.yaml.

    The folder must be new or empty, because it may hold labels that someone has corrected.
    """
    root = Path(folder)
    if root.is_dir() and any(root.iterdir()):
        raise InputError(f"{root}: not empty; name a new folder, so that no corrected label is overwritten")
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


def _names(path: Path, entry: Any) -> dict[int, str]:
    names = {str(index): name for index, name in enumerate(entry)} if isinstance(entry, list) else entry
    if not isinstance(names, dict) or not all(
        index.isdecimal() and isinstance(name, str) and name for index, name in names.items()
    ):
        raise InputError(f"{path}: `names` must list the classes, as in `names: [major, minor, nail]`")
    return {int(index): name.lower() if name.lower() in PARTS else name for index, name in names.items()}


def _split(path: Path, config: dict[str, Any], key: str, labels: LabelReader) -> tuple[Photo, ...]:
    entries = config.get(key) or []
    images: list[Path] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        if entry in ("null", "~"):
            continue
        place = _place(path, str(config.get("path", "")), str(entry))
        if place:
            images += _images(place)
            for file in place.rglob("[!.]*"):
                if file.is_file() and not is_image(file) and file.suffix.lower() != ".txt":
                    labels.left_out["files that are not images"].add(str(file))
        elif key in _TRAINING_KEYS or not str(entry).startswith("../"):
            # Roboflow names all three splits, as ../test/images and so on, even those that it left out.
            raise InputError(f"{path}: `{key}: {entry}` does not exist; give a path from this file's folder")
    return tuple(map(Photo, images, labels.read(images)))


def _refuse_unknown_splits(path: Path, config: dict[str, Any], trained: Path) -> None:
    """A misspelt key would drop its photos. One that names a folder above the training photos is no split."""
    for key in sorted(config.keys() - {*_TRAINING_KEYS, *_HELD_OUT_KEYS, "path", "names"}):
        place = _place(path, str(config.get("path", "")), str(config[key]))
        if (
            config[key]
            and place
            and place.is_dir()
            and not trained.parent.resolve().is_relative_to(place.resolve())
            and _images(place)
        ):
            raise InputError(
                f"{path}: `{key}` names photos, but no split; call it train, val or test, or remove it"
            )


def _place(path: Path, root: str, entry: str) -> Path | None:
    """Where an entry points. `path` is often another machine's, and Roboflow's `../` means this folder."""
    root, entry = root.replace("\\", "/"), entry.replace("\\", "/")
    bases = (path.parent / root, path.parent)
    places = (base / name for base in bases for name in (entry.removeprefix("../"), entry))
    # Unlike Path.exists, this takes text that is too long for a path, such as a download script.
    return next((place for place in places if os.path.exists(place)), None)  # noqa: PTH110


def _images(place: Path) -> list[Path]:
    """The images under a folder, or those that a text file lists."""
    if place.is_dir():
        return [place.absolute().joinpath(*names) for names in images_below(place, Counter())]
    lines = (line.strip().replace("\\", "/") for line in read_text(place).splitlines())
    listed = [place.absolute().parent / line for line in lines if line]
    if missing := next((image for image in listed if not image.is_file()), None):
        raise InputError(
            f"{place}: lists {missing}, which does not exist; give paths from this file's folder"
        )
    return listed
