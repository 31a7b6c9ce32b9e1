"""The detector in the application: loading it, and what `revoca detect` writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.images import read_image
from revoca_core.quiet import start_tensorflow
from roi_detector.boxes import Boxes
from roi_detector.detector import Detector
from roi_detector.drawing import draw_boxes
from roi_detector.fingers import PLACES, cut_parts, group_fingers, place_fingers

_CROP_SIZE = (96, 192)  # twice what FDFNet's recipes take


def load_detector(model: bytes) -> Detector:
    start_tensorflow()
    import roi_detector.network  # noqa: F401  registers the model's class
    from revoca_core.models import load_model

    return Detector(load_model(model))


def write_drawings(folder: Place, found: Sequence[tuple[Path, Boxes]]) -> None:
    """Each photo with its boxes drawn."""
    for path, image, boxes in _upright(found):
        _save(draw_boxes(image, boxes), Path(folder, _subject_folder(path, found), f"{path.stem}.jpg"))


def write_labels(folder: Place, classes: Sequence[str], found: Sequence[tuple[Path, Boxes]]) -> None:
    """A YOLO set, to be corrected and trained on."""
    from roi_detector.yolo import write_yolo

    write_yolo(folder, classes, ((path.name, image, boxes) for path, image, boxes in _upright(found)))


def write_crops(folder: Place, found: Sequence[tuple[Path, Boxes]]) -> list[str]:
    """DIR/PART/SUBJECT/PHOTO.png, where each finger of a hand is a subject. Returns why photos gave none."""
    failures = []
    for path, image, boxes in _upright(found):
        subject = _subject_folder(path, found) or _flat_subject(path) or path.parent.resolve().name
        fingers = group_fingers(boxes)
        try:
            placed = [*fingers] if len(fingers) == 1 else place_fingers(fingers)
        except RevocaError as error:
            failures.append(f"{path}: {error}")
            continue
        for place, finger in enumerate(placed, 1):
            name = f"{subject}-finger{place}" if len(placed) == PLACES else subject
            for part, pixels in (cut_parts(image, finger, _CROP_SIZE) if finger else {}).items():
                _save(Image.fromarray(pixels), Path(folder, part, name, f"{path.stem}.png"))
    return failures


def _upright(found: Sequence[tuple[Path, Boxes]]) -> Iterator[tuple[Path, Image.Image, Boxes]]:
    return ((path, read_image(path, "RGB"), boxes) for path, boxes in found)


def _subject_folder(path: Path, found: Sequence[tuple[Path, Boxes]]) -> str:
    """The photo's folder where the photos come from several, for their names may then repeat."""
    several = any(other.parent != path.parent for other, _ in found)
    return path.parent.resolve().name if several else ""


def _flat_subject(path: Path) -> str:
    subject, underscore, _ = path.stem.partition("_")
    return subject.lstrip(".") if underscore else ""


def _save(image: Image.Image, path: Path) -> None:
    """Under a new name if this one is taken, since the file may be the photo itself or corrected by hand."""
    path.parent.mkdir(parents=True, exist_ok=True)
    names = (path.with_stem(f"{path.stem}-{copy}") if copy > 1 else path for copy in range(1, 10**9))
    image.save(next(name for name in names if not name.exists()))
