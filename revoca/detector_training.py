"""Trains a detector on YOLO sets."""

from __future__ import annotations

import hashlib
import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from revoca.history import history_of, write_history
from revoca.job import Job
from revoca_core.checkpoints import Checkpoints
from revoca_core.files import Place
from revoca_core.images import check_images
from revoca_core.store import Store
from roi_detector.recipe import DetectorRecipe
from roi_detector.yolo import YoloSet, read_yolo


def train_detector(job: Job, files: Sequence[Place], recipe: DetectorRecipe) -> None:
    sets = [read_yolo(file) for file in files]
    for labelled in sets:
        logging.getLogger("revoca").info("%s", labelled.summary())
    check_images(photo.path for labelled in sets for photo in (*labelled.train, *labelled.held_out))
    trainer, digests = job.trainer(), yolo_digests(sets)
    from roi_detector.fit import fit_detector
    from roi_detector.stored import dump_detector

    def work(store: Store, checkpoints: Checkpoints) -> None:
        trainer.checkpoints, begun = checkpoints, time.monotonic()
        model = dump_detector(fit_detector(sets, recipe, trainer))
        write_history(store.path, history_of(trainer, {"training": time.monotonic() - begun}))
        used = dict(zip((str(Path(file).absolute()) for file in files), digests, strict=True))
        with store.writing(first=True) as contents:
            contents.update({"model": model, "split": json.dumps(used).encode()})

    job.carry_out(trainer, work, lambda: fit_detector(sets, recipe, trainer), recipe, digests)


def yolo_digests(sets: Sequence[YoloSet]) -> list[str]:
    """One digest for each set, of its photos and their labels."""
    digests = []
    for labelled in sets:
        whole = hashlib.sha256()
        for photo in (*labelled.train, *labelled.held_out):
            whole.update(
                photo.path.read_bytes() + photo.boxes.boxes.tobytes() + repr(photo.boxes.labels).encode()
            )
        digests.append(whole.hexdigest())
    return digests
