"""Trains a network and sets its thresholds, and makes the result a run's model."""

from __future__ import annotations

import dataclasses
import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from revoca.pipeline.parts import store_pipeline
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.strangers import Strangers
from revoca.runs.contents import Row, RunContents
from revoca.runs.records import store_calibration
from revoca.training.calibration import (
    calibrate_by_folds,
    calibrate_on_strangers,
    calibrate_on_subjects,
    expected_impostor_counts,
)
from revoca.training.history import history_of
from revoca.training.impostor_claims import ImpostorClaims
from revoca.training.plan import TrainingPlan
from revoca.training.trainers import local_trainer
from revoca_core.data.training_set import TrainingSet
from revoca_core.metrics.thresholds import SEARCH_RATE, Calibration, shortfall
from revoca_core.quality.texture import TextureGate
from revoca_core.storage.arrays import Arrays, dump_arrays
from revoca_core.storage.parts import dump_parts

if TYPE_CHECKING:
    from revoca_core.nn.trainer import Trainer

log = logging.getLogger("revoca")


@dataclass(frozen=True)
class TrainedModel:
    """A whole result, not yet in force."""

    pipeline: Pipeline
    keras_encoder: Arrays
    calibration: Calibration | None
    strangers: Strangers | None
    history: dict[str, Any]

    def install(self, contents: RunContents, rows: Iterable[Row]) -> None:
        """Replaces the model, the thresholds and all templates."""
        model = dump_parts(store_pipeline(self.pipeline))
        contents.update({"model": model, "keras-encoder": dump_arrays(self.keras_encoder)})
        store_calibration(contents, self.calibration, self.strangers)
        contents.tables.clear()
        contents.put(rows)


def train_model(
    plan: TrainingPlan,
    claims: ImpostorClaims,
    data: TrainingSet,
    trainer: Trainer,
    strangers: Strangers | None,
    far: float | None,
) -> TrainedModel:
    """With `far` it calibrates for that rate: on the `strangers`, or else on subjects not learnt."""
    from revoca_core.nn.serialisation import dump_model

    texture = TextureGate.fit(data.samples, data.owners)
    if strangers:
        strangers = strangers.only_familiar(texture.accepts)
    if far:
        people, scores = expected_impostor_counts(plan, claims, data.owners, strangers)
        if missing := shortfall(people, scores, far):
            log.warning("This run will evaluate, but accept nobody: %s.", missing)
        elif missing := shortfall(people, scores, SEARCH_RATE, len(data.tokens)):
            log.warning("This run will verify, but identify nobody: %s.", missing)
    begun = time.monotonic()
    pipeline, model = plan.train(data, texture, trainer)
    seconds, calibration = {"training": time.monotonic() - begun}, None
    if far:
        if strangers:
            found = calibrate_on_strangers(pipeline, claims, data.tokens, strangers)
        elif plan.recipe.learns:
            local = local_trainer(trainer.seed, trainer.checkpoints)
            found = calibrate_by_folds(plan, claims, data, local, far)
        else:
            found = calibrate_on_subjects(pipeline, claims, data)
        calibration = dataclasses.replace(found, far=far)
        seconds["calibration"] = time.monotonic() - begun - seconds["training"]
    return TrainedModel(pipeline, dump_model(model), calibration, strangers, history_of(trainer, seconds))
