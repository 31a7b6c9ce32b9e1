"""Scores a detector on its held-out photos."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from revoca.runs.open_run import OpenRun
from revoca_core.errors import InputError
from revoca_core.paths import Place
from revoca_core.wording import option

if TYPE_CHECKING:
    from roi_detector.precision import ClassResult


@dataclass(frozen=True)
class DetectorResult:
    run: OpenRun
    classes: Mapping[str, ClassResult]
    sets: Sequence[str]

    @property
    def metrics(self) -> dict[str, Any]:
        names = ("ap50", "ap", "accuracy50", "boxes")
        return {"classes": {label: {n: getattr(r, n) for n in names} for label, r in self.classes.items()}}


def measure_detector(run: OpenRun, data: Sequence[Place]) -> DetectorResult:
    from roi_detector.precision import evaluate_detector
    from roi_detector.stored import restore_detector
    from roi_detector.yolo.digests import yolo_digests
    from roi_detector.yolo.sets import read_yolo

    with run.reading() as contents:
        trained = json.loads(contents.file("split"))
        stored = run.require_detector(contents)
    sets = [read_yolo(file) for file in data or trained]
    if not data and yolo_digests(sets) != list(trained.values()):
        raise InputError(
            f"{', '.join(trained)}: the data has changed since training; name it with {option('data')}"
        )
    described = [
        f"{s.path.parent.name}: {len(s.held_out)} photos of the {s.held_out_name} split" for s in sets
    ]
    return DetectorResult(run, evaluate_detector(restore_detector(stored), sets), described)
