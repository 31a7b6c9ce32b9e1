"""Trains a scheme on enrolment samples, calibrates it, and makes the result the run's model."""

from __future__ import annotations

import dataclasses
import json
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from revoca.calibration import Strangers, calibrate_by_folds, calibrate_on_strangers, foresee
from revoca.system import Design, System
from revoca_core import devices
from revoca_core.datasets import Sample
from revoca_core.errors import RevocaError
from revoca_core.files import write_whole
from revoca_core.scheme import TrainingSet
from revoca_core.store import Contents, Row, Store
from revoca_core.thresholds import Calibration, shortfall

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

    def install(self, contents: Contents, without: Collection[str] = ()) -> None:
        """Replaces the model, the templates and the thresholds. The subjects `without` get no template."""
        contents.update({"model": self.system.dump()}, layout=dataclasses.asdict(self.system.design.layout))
        store_calibration(contents, self.calibration, self.strangers)
        contents.vault.remove(contents.vault.subjects())
        contents.put(row for row in self.rows if row.subject not in without)


def fit(
    design: Design,
    data: TrainingSet,
    rows: Sequence[Row],
    trainer: Trainer,
    strangers: Strangers | None,
    far: float | None,
) -> Fitted:
    """Trains, fills in the templates of `rows`, and with `far` calibrates for that rate."""
    from revoca_core.training import Trainer

    if far and (missing := shortfall(*foresee(design, data.owners, strangers), far)):
        log.warning("This run will evaluate, but accept nobody: %s.", missing)
    begun = time.monotonic()
    system = System.fit(design, data, trainer)
    templates = system.templates(data.samples, data.owners, data.tokens)
    seconds = {"training": time.monotonic() - begun}
    calibration = None
    if far:
        # Other workers take no part in this, so the chief uses its own devices.
        alone = Trainer(trainer.seed, trainer.checkpoints, devices.local_strategy())
        found = (
            calibrate_on_strangers(system, data.tokens, strangers)
            if strangers
            else calibrate_by_folds(design, data, alone, far)
        )
        calibration = dataclasses.replace(found, far=far)
        seconds["calibration"] = time.monotonic() - begun - seconds["training"]
    filled = [row._replace(template=template) for row, template in zip(rows, templates, strict=True)]
    return Fitted(system, filled, calibration, strangers, history_of(trainer, seconds))


def store_calibration(
    contents: Contents, calibration: Calibration | None, strangers: Strangers | None
) -> None:
    """The strangers' digests are kept so that their photos are never reported as new."""
    contents.update(
        {"strangers": json.dumps(strangers.digests if strangers else []).encode()},
        calibration=calibration and dataclasses.asdict(calibration),
        strangers=strangers and strangers.folder,
    )


def history_of(trainer: Trainer, seconds: dict[str, float]) -> dict[str, Any]:
    import keras
    import tensorflow as tf

    from revoca import __version__

    versions = {"Revoca": __version__, "TensorFlow": tf.__version__, "Keras": keras.__version__}
    return {
        "device": devices.describe(trainer.strategy),
        "seconds": seconds,
        "versions": {**versions, "NumPy": np.__version__},
        "losses": {
            stage: [float(f"{loss:.4g}") for loss in losses] for stage, losses in trainer.losses.items()
        },
    }


def write_history(store: Store, history: dict[str, Any]) -> None:
    write_whole(store.path / "history.json", json.dumps(history).encode())


def remember(samples: Sequence[Sample]) -> bytes:
    """Where these samples lie and what they hold, as a row's `sources`."""
    entries = [[{part: str(path) for part, path in s.files.items()}, s.digest()] for s in samples]
    return json.dumps(entries).encode()


def recall(rows: Sequence[Row]) -> list[Sample]:
    """The samples that these rows remember. Each must still be there, unchanged."""
    samples, lost = [], []
    for row in rows:
        for files, digest in json.loads(row.sources):
            sample = Sample(row.subject, next(iter(files.values())), {p: Path(f) for p, f in files.items()})
            samples.append(sample)
            if not sample.holds(digest):
                lost.append(f"{sample.key} ({row.subject})")
    if lost:
        raise RevocaError(
            f"enrolment images are missing or changed: {', '.join(lost)}; nothing was changed. Put them "
            "back, or revoke those subjects and enrol them again"
        )
    return samples
