"""`revoca demo`: trains and evaluates everything on synthetic subjects, with shortened schedules."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from revoca.api.evaluate import evaluate
from revoca.api.run import Run, load
from revoca.api.train import train
from revoca.report.summary import Evaluation
from revoca.synthetic.sets import write_labelled_hands, write_subjects
from revoca_core.errors import InputError

log = logging.getLogger("revoca")

# Recipe fields that learn the synthetic subjects in well under a minute each.
QUICK: dict[str, dict[str, Any]] = {
    "dse": {"epochs": 0.3, "batch_size": 32, "filters": (8, 16, 32), "units": (128, 256), "noise": 0.3},
    "fdfnet": {
        "epochs": 1,
        "batch_size": 48,
        "min_epoch": 0,
        "noise": 0.2,
        "flawed": 0,
        "filters": (12, 16, 48, 64),
    },
    "roi": {
        "epochs": 80,
        "learning_rate": 0.01,
        "size": 192,
        "window": 128,
        "widths": (16, 32, 32, 32),
        "anchors": (16.0,),
        "pool": 3,
        "hidden": 64,
        "proposals": 12,
        "zoom": 1.1,
        "stretch": 1.1,
        "recolour": 0,
        "lighting": 0.1,
    },
    "hands": {
        "epochs": 1,
        "views": 6,
        "batch_size": 48,
        "min_epoch": 0,
        "noise": 0.2,
        "flawed": 0,
        "size": (32, 64),
        "bits": 512,
    },
}


def demo(out: Path) -> Iterator[Evaluation]:
    """Writes OUT/data and OUT/runs. Runs that are there already are kept, or resumed.

    Visitors set the thresholds, which spares the further networks that calibration would otherwise train.
    """
    data, runs = out / "data", out / "runs"
    log.info("Drawing synthetic subjects in %s", data)

    def subjects(name: str, kind: str, numbers: range, samples: int) -> Path:
        return write_subjects(data / name, kind, numbers, samples)

    faces = subjects("faces", "face", range(24), 24)
    visitors = subjects("face-visitors", "face", range(200, 220), 8)
    run = _trained("dse", faces, runs / "faces", strangers=visitors, **QUICK["dse"])
    yield evaluate(run, strangers=subjects("strangers", "face", range(100, 120), 8))

    knuckles = subjects("knuckles", "knuckle", range(48), 16)
    visitors = subjects("knuckle-visitors", "knuckle", range(200, 236), 5)
    yield evaluate(_trained("fdfnet", knuckles, runs / "knuckles", strangers=visitors, **QUICK["fdfnet"]))

    boxes = write_labelled_hands(data / "boxes", 40, 10)
    yield evaluate(detector := _trained("roi", boxes, runs / "detector", **QUICK["roi"]))

    hands = subjects("hands", "hand", range(20), 8)
    visitors = subjects("hand-visitors", "hand", range(200, 225), 4)
    options = {"detector": detector.path, "strangers": visitors, "shots": 5}
    yield evaluate(_trained("fdfnet", hands, runs / "hands", **options, **QUICK["hands"]))


def _trained(scheme: str, data: Path, out: Path, **options: Any) -> Run:
    run = load(out) if (out / "report").exists() else train(scheme, data, out, resume=True, **options)
    if run is None:
        raise InputError("the demo runs on one machine; unset TF_CONFIG")
    return run
