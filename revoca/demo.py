"""`revoca demo`: trains and evaluates everything on synthetic subjects, with shortened schedules."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from revoca.api.evaluate import evaluate
from revoca.api.run import Run
from revoca.api.train import train
from revoca.report.summary import Evaluation
from revoca.synthetic.sets import write_labelled_hands, write_subjects
from revoca_core.errors import InputError

log = logging.getLogger("revoca")

# Recipe fields that learn the synthetic subjects in well under a minute each.
QUICK: dict[str, dict[str, Any]] = {
    "dse": {"epochs": 1, "batch_size": 64, "noise": 0.3},
    "fdfnet": {"epochs": 1.5, "batch_size": 64, "min_epoch": 0, "noise": 0.2, "flawed": 0},
    "roi": {
        "epochs": 120,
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
        "epochs": 2,
        "views": 6,
        "batch_size": 64,
        "min_epoch": 0,
        "noise": 0.2,
        "flawed": 0,
        "size": (32, 64),
        "bits": 512,
    },
}


def demo(out: Path) -> Iterator[Evaluation]:
    """Writes OUT/data and OUT/runs. Runs that are there already are kept, or resumed."""
    data, runs = out / "data", out / "runs"
    log.info("Drawing synthetic subjects in %s", data)
    faces = write_subjects(data / "faces", "face", range(24), 24)
    strangers = write_subjects(data / "strangers", "face", range(100, 120), 8)
    yield evaluate(_trained("dse", faces, runs / "faces", **QUICK["dse"]), strangers=strangers)

    knuckles = write_subjects(data / "knuckles", "knuckle", range(48), 16)
    yield evaluate(_trained("fdfnet", knuckles, runs / "knuckles", **QUICK["fdfnet"]))

    detector = _trained(
        "roi", write_labelled_hands(data / "boxes", 40, 10), runs / "detector", **QUICK["roi"]
    )
    yield evaluate(detector)

    hands = write_subjects(data / "hands", "hand", range(32), 10)
    yield evaluate(
        _trained("fdfnet", hands, runs / "hands", detector=detector.path, shots=7, **QUICK["hands"])
    )


def _trained(scheme: str, data: Path, out: Path, **options: Any) -> Run:
    run = train(scheme, data, out, resume=True, **options)
    if run is None:
        raise InputError("the demo runs on one machine; unset TF_CONFIG")
    return run
