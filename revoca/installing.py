"""Trains a scheme on enrolment samples, calibrates it, and makes the result the run's model."""

from __future__ import annotations

import dataclasses
import itertools
import json
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from revoca.calibration import calibrate_by_folds, calibrate_on_strangers, foresee
from revoca.history import history_of
from revoca.lockouts import locked_out
from revoca.reader import Reader
from revoca.strangers import Strangers
from revoca.system import Design, System
from revoca_core import devices
from revoca_core.checkpoints import Checkpoints
from revoca_core.datasets import Sample
from revoca_core.errors import RevocaError
from revoca_core.likeness import Likeness
from revoca_core.quiet import start_tensorflow
from revoca_core.scheme import TrainingSet
from revoca_core.splits import owners_of
from revoca_core.store import Contents, Row
from revoca_core.thresholds import SEARCH_RATE, Calibration, shortfall

if TYPE_CHECKING:
    from revoca_core.training import Trainer

log = logging.getLogger("revoca")


@dataclass(frozen=True)
class Fitted:
    """A whole result, not yet in force."""

    system: System
    rows: list[Row]
    calibration: Calibration | None
    strangers: Strangers | None
    history: dict[str, Any]
    locked_out: list[str]

    def install(self, contents: Contents, without: Collection[str] = ()) -> None:
        """Replaces the model, the templates and the thresholds. The subjects `without` get no template."""
        contents.update({"model": self.system.dump()}, layout=dataclasses.asdict(self.system.design.layout))
        store_calibration(contents, self.calibration, self.strangers)
        contents.vault.clear()
        contents.put(row for row in self.rows if row.subject not in without)


def fit(
    design: Design,
    data: TrainingSet,
    rows: Sequence[Row],
    trainer: Trainer,
    strangers: Strangers | None,
    far: float | None,
    good: np.ndarray | None = None,
) -> Fitted:
    """Trains, fills in the templates of `rows`, and with `far` calibrates for that rate.

    Where `good` is given, only the samples that it marks enrol, and a subject without any loses the row.
    """
    likeness = Likeness.fit(data.samples, data.owners)
    if strangers:
        strangers = strangers.familiar_to(likeness)
    if far:
        people, scores = foresee(design, data.owners, strangers)
        if missing := shortfall(people, scores, far):
            log.warning("This run will evaluate, but accept nobody: %s.", missing)
        elif missing := shortfall(people, scores, SEARCH_RATE, len(rows)):
            log.warning("This run will verify, but identify nobody: %s.", missing)
    begun = time.monotonic()
    system = System.fit(design, data, likeness, trainer)
    enrolled = data
    if good is not None:
        enrolled, rows = data.only(good), [rows[owner] for owner in np.unique(data.owners[good])]
    templates = system.templates(enrolled.samples, enrolled.owners, enrolled.tokens)
    seconds = {"training": time.monotonic() - begun}
    calibration = None
    if far:
        found = (
            calibrate_on_strangers(system, data.tokens, strangers)
            if strangers
            else calibrate_by_folds(design, data, local_trainer(trainer.seed, trainer.checkpoints), far)
        )
        calibration = dataclasses.replace(found, far=far)
        seconds["calibration"] = time.monotonic() - begun - seconds["training"]
    filled = [row._replace(template=template) for row, template in zip(rows, templates, strict=True)]
    unlearnt = locked_out(system, data, filled, calibration) if design.scheme.retrains else []
    return Fitted(system, filled, calibration, strangers, history_of(trainer, seconds), unlearnt)


def store_calibration(
    contents: Contents, calibration: Calibration | None, strangers: Strangers | None
) -> None:
    """The strangers' digests are kept so that their photos are never reported as new."""
    contents.update(
        {"strangers": json.dumps(strangers.digests if strangers else []).encode()},
        calibration=calibration and dataclasses.asdict(calibration),
        strangers=strangers and strangers.folder,
    )


def training_set(
    reader: Reader, samples: Sequence[Sample], tokens: Sequence[bytes], seed: int
) -> tuple[list[Sample], TrainingSet]:
    """The samples in which enough is found, and the same samples read."""
    read = reader.read([sample.files for sample in samples])
    subjects, owners = owners_of(samples)
    if lost := [subjects[index] for index in np.setdiff1d(owners, owners[read.usable])]:
        raise RevocaError(f"too little was found in every enrolment photo of {lost}; replace or remove them")
    if not read.usable.all():
        log.warning("%9s skipped: enrolment samples in which too little was found", np.sum(~read.usable))
    data = TrainingSet(read[read.usable], owners[read.usable], tokens, reader.layout, seed)
    return list(itertools.compress(samples, read.usable)), data


def local_trainer(seed: int, checkpoints: Checkpoints | None = None) -> Trainer:
    """A trainer on this machine's devices, for work in which no other worker takes part."""
    start_tensorflow()
    from revoca_core.training import Trainer

    return Trainer(seed, checkpoints, devices.local_strategy())
