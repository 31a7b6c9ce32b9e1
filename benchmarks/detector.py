"""Measures how a trained detector does on whole hands, and how many labelled photos a detector needs.

    python benchmarks/detector.py DATA RUN
    python benchmarks/detector.py DATA --photos 10 30 138

DATA holds the folders `polyu_hands` and `knuckle_boxes`.
"""

from __future__ import annotations

import argparse
import dataclasses
import time
from pathlib import Path

import numpy as np
from PIL import Image

import revoca
from revoca_core.data.samples import PARTS
from revoca_core.images.reading import is_image, read_image
from revoca_core.nn.trainer import Trainer
from roi_detector.detector import Detector
from roi_detector.fingers import PLACES, group_fingers
from roi_detector.precision import evaluate_detector
from roi_detector.recipe import RECIPES
from roi_detector.training.fit import fit_detector
from roi_detector.yolo.sets import read_yolo

# Each view, and the matrix that takes an offset from its centre back to the upright photo.
VIEWS = {
    "upright": (None, [[1, 0], [0, 1]]),
    "90 degrees": (Image.Transpose.ROTATE_90, [[0, -1], [1, 0]]),
    "180 degrees": (Image.Transpose.ROTATE_180, [[-1, 0], [0, -1]]),
    "mirrored": (Image.Transpose.FLIP_LEFT_RIGHT, [[-1, 0], [0, 1]]),
}


def whole_hands(detector: Detector, folder: Path) -> None:
    """These photos have no labels, so the upright view is the check that the others found the same parts."""
    paths = sorted(filter(is_image, folder.iterdir()))
    complete, agreeing, seconds = dict.fromkeys(VIEWS, 0), dict.fromkeys(VIEWS, 0), []
    for path in paths:
        photo, upright = read_image(path, "RGB"), None
        for name, (turn, back) in VIEWS.items():
            image = photo if turn is None else photo.transpose(turn)
            start = time.perf_counter()
            found = detector.detect(image)
            seconds.append(time.perf_counter() - start)
            fingers = [finger for finger in group_fingers(found) if len(finger.parts) == len(PARTS)]
            if len(fingers) < PLACES:
                continue
            complete[name] += 1
            fingers = fingers[::-1] if np.linalg.det(back) < 0 else fingers
            boxes = np.array([finger.parts[part] for finger in fingers for part in PARTS])
            upright = boxes if turn is None else upright
            offsets = (boxes[:, :2] + boxes[:, 2:] - image.size) / 2
            centres = offsets @ np.transpose(back) + np.divide(photo.size, 2)
            if upright is not None:
                agreeing[name] += bool(((upright[:, :2] < centres) & (centres < upright[:, 2:])).all())
    print(f"| View | All 12 parts, of {len(paths)} photos | And the same as upright |\n| --- | --- | --- |")
    for name in VIEWS:
        print(f"| {name} | {complete[name]} ({complete[name] / len(paths):.1%}) | {agreeing[name]} |")
    print(f"\n{1000 * np.median(seconds):.0f} ms a decoded photo (median)")


def photos_needed(folder: Path, counts: list[int], steps: int) -> None:
    """Trains for the same number of steps on the first few photos of one shuffle."""
    full, recipe = read_yolo(folder), RECIPES["fast"]
    order = np.random.default_rng(0).permutation(len(full.train))
    print("| Labelled photos | AP50, major | AP50, minor |\n| --- | --- | --- |")
    for count in counts:
        few = dataclasses.replace(full, train=tuple(full.train[index] for index in order[:count]))
        short = dataclasses.replace(recipe, epochs=steps * recipe.batch_size / len(few.train))
        results = evaluate_detector(fit_detector([few], short, Trainer(seed=0)).detector(), [few])
        print(f"| {len(few.train)} | {results['major'].ap50:.1%} | {results['minor'].ap50:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path, nargs="?", help="a trained detector's folder")
    parser.add_argument("--photos", type=int, nargs="+", help="train on this many labelled photos")
    parser.add_argument("--steps", type=int, default=1200, help="for each training of --photos")
    arguments = parser.parse_args()
    if not (arguments.run or arguments.photos):
        parser.error("give RUN, --photos or both")
    if arguments.run:
        whole_hands(revoca.load(arguments.run).detector, arguments.data / "polyu_hands")
    if arguments.photos:
        photos_needed(arguments.data / "knuckle_boxes", arguments.photos, arguments.steps)


if __name__ == "__main__":
    main()
