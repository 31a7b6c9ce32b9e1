"""Trains a detector on YOLO sets."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from revoca.runs.checkpoints import SealedCheckpoints
from revoca.runs.sealed_run import SealedRun
from revoca.training.history import history_of, write_history
from revoca.training.start_or_resume import TrainingJob
from revoca_core.images.reading import check_images
from revoca_core.paths import Place
from revoca_core.storage.arrays import dump_arrays
from revoca_core.storage.parts import dump_parts
from roi_detector.recipe import DetectorRecipe
from roi_detector.yolo.digests import yolo_digests
from roi_detector.yolo.sets import read_yolo


def train_detector(job: TrainingJob, files: Sequence[Place], recipe: DetectorRecipe) -> None:
    sets = [read_yolo(file) for file in files]
    for labelled in sets:
        logging.getLogger("revoca").info("%s", labelled.summary())
    check_images(photo.path for labelled in sets for photo in (*labelled.train, *labelled.held_out))
    trainer, digests = job.trainer(), yolo_digests(sets)
    from revoca_core.nn.serialisation import dump_model
    from roi_detector.stored import store_detector
    from roi_detector.training.fit import fit_detector

    def work(run: SealedRun, _: SealedCheckpoints) -> None:
        begun = time.monotonic()
        model = fit_detector(sets, recipe, trainer)
        stored = {"model": dump_parts({"detector": store_detector(model)})}
        stored["keras-detector"] = dump_arrays(dump_model(model))
        write_history(run.vault, history_of(trainer, {"training": time.monotonic() - begun}))
        used = dict(zip((str(Path(file).absolute()) for file in files), digests, strict=True))
        with run.writing(first=True) as contents:
            contents.update({**stored, "split": json.dumps(used).encode()})
        run.upgrade()

    job.carry_out(trainer, work, lambda: fit_detector(sets, recipe, trainer), recipe, digests)
