"""Writes synthetic subjects in the layouts that Revoca reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from revoca.synthetic.faces import draw_face
from revoca.synthetic.hands import draw_hand
from revoca.synthetic.knuckles import draw_knuckle
from revoca_core.data.samples import PARTS
from roi_detector.yolo.sets import write_yolo

_DRAW: dict[str, Callable[[int, int], np.ndarray]] = {
    "face": draw_face,
    "knuckle": draw_knuckle,
    "hand": lambda subject, sample: draw_hand(subject, sample)[0],
}
_FIRST_LABELLED = 10_000  # so that no hand that trains a detector is also a subject


def write_subjects(folder: str | Path, kind: str, subjects: Iterable[int], samples: int) -> Path:
    """FOLDER/KIND-N/1.png and so on, for the kinds "face", "knuckle" and "hand". Files that exist stay."""
    for subject in subjects:
        home = Path(folder, f"{kind}-{subject}")
        home.mkdir(parents=True, exist_ok=True)
        for sample in range(1, samples + 1):
            if not (path := home / f"{sample}.png").exists():
                Image.fromarray(_DRAW[kind](subject, sample)).save(path, compress_level=1)
    return Path(folder)


def write_labelled_hands(folder: str | Path, train: int, test: int) -> Path:
    """A YOLO set of hands with a training and a test split. Returns its data.yaml."""
    path = Path(folder, "data.yaml")
    if not path.exists():
        for split, hands in (("train", range(train)), ("test", range(train, train + test))):
            drawn = ((hand, *draw_hand(_FIRST_LABELLED + hand, 1)) for hand in hands)
            photos = ((f"{hand}.jpg", Image.fromarray(pixels), boxes) for hand, pixels, boxes in drawn)
            write_yolo(Path(folder, split), PARTS, photos)
        path.write_text(f"train: train/images/train\ntest: test/images/train\nnames: [{', '.join(PARTS)}]\n")
    return path
