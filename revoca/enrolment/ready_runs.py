"""Makes a run whose encoder comes ready: an empty one, or one that enrols a data set. Nothing is trained."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from revoca.admission.guard import Guard
from revoca.admission.score_levels import ScoreLevels
from revoca.admission.subjects_as_strangers import as_for_newcomers
from revoca.enrolment.folder import FolderEnrolment
from revoca.enrolment.ready_encoders import ReadyEncoder
from revoca.ledger.enrolments import record_creation
from revoca.pipeline.parts import store_pipeline
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.protectors import for_run, protector_of
from revoca.pipeline.reading import read_samples, require_same_parts
from revoca.pipeline.schemes import scheme_named
from revoca.pipeline.splitting import Data, split_for
from revoca.pipeline.strangers import Strangers
from revoca.runs.checkpoints import SealedCheckpoints
from revoca.runs.open_run import OpenRun
from revoca.runs.records import (
    store_calibration,
    store_site_scores,
    store_split,
)
from revoca.training.history import write_history
from revoca.training.impostor_claims import OnEachOther
from revoca.training.start_or_resume import TrainingJob
from revoca_core.data.datasets import Dataset
from revoca_core.data.samples import WHOLE, Samples
from revoca_core.data.splits import Split, owners_of
from revoca_core.encoders.encoder import encode_samples
from revoca_core.errors import InputError
from revoca_core.images.reading import check_images
from revoca_core.metrics.site_thresholds import SiteThresholds
from revoca_core.metrics.thresholds import Calibration, shortfall
from revoca_core.protectors.population import Population
from revoca_core.recipe import ProtectorRecipe
from revoca_core.storage.parts import dump_parts
from revoca_core.wording import call

log = logging.getLogger("revoca")


_MOST_CALIBRATED_ON = 500  # subjects
_MOST_OF_A_POPULATION = 10_000


def create_ready_run(
    job: TrainingJob,
    recipe: ProtectorRecipe,
    encoder_for: Callable[[Split], ReadyEncoder],
    data: Data | None,
    protocol: Mapping[str, Any],
    strangers: Data | None,
) -> None:
    chosen, scheme = protector_of(recipe), scheme_named(job.kind)
    nobody = Split(Dataset(Path(), (WHOLE,), []), [], [])
    split = nobody if data is None else split_for(scheme, data, protocol, job.seed)
    ready, subjects = encoder_for(split), split.dataset.subjects
    finder, encoder = ready.finder, ready.encoder
    require_same_parts(finder, split.dataset)
    if split.digests:
        log.info("%s", split.summary())
        check_images(path for sample in split.enrolment for path in sample.files.values())
    unseen = Strangers.read(strangers, finder, set(split.digests), subjects) if strangers else None

    def work(run: OpenRun, checkpoints: SealedCheckpoints) -> None:
        checkpoints.keep("begun", lambda: b"yes")  # so that a model without a state is not taken for damage
        others = unseen and unseen.only_familiar(lambda samples: samples.usable)
        population = partial(_population, ready, split, others)
        pipeline = Pipeline(
            finder, encoder, for_run(chosen, finder.layout, encoder.length, run.run_token, population)
        )
        thresholds, levels = (
            (None, None) if job.repeatable else _first_thresholds(ready, pipeline, split, others, scheme.far)
        )
        usable = thresholds if thresholds and thresholds.supports(thresholds.far) else None
        enrolment = FolderEnrolment(run, pipeline, Guard(ready.gate, levels), usable)
        enrolment.enrol(split.enrolment)
        if subjects and not enrolment.rows:
            raise InputError(
                f"{split.dataset.root}: nobody in it could be enrolled; see the warnings for why"
            )
        write_history(run.vault, {})
        with run.writing(first=True) as contents:
            model = dump_parts(store_pipeline(pipeline))
            contents.update({"model": model}, margins=thresholds.margins if thresholds else ())
            store_calibration(contents, thresholds, others)
            store_site_scores(contents, enrolment.site)
            store_split(contents, split, enrolment.refused)
            enrolment.guard.put(contents)
            contents.put(enrolment.rows.values())
            record_creation(contents.ledger, list(enrolment.rows.values()))
        if subjects:
            log.info("%9s of %s subjects are enrolled", f"{len(enrolment.rows):,}", f"{len(subjects):,}")
        if not (usable or job.repeatable):
            log.warning("This run accepts nobody yet: %s.", _why_no_threshold(thresholds))

    job.carry_out_alone(work, recipe, [split.contents(), unseen and unseen.digests], protocol)


def _first_thresholds(
    encoder: ReadyEncoder, pipeline: Pipeline, split: Split, strangers: Strangers | None, far: float
) -> tuple[SiteThresholds | None, ScoreLevels | None]:
    """From the strangers, or else the shipped ones, or else from the subjects, whom the encoder never saw."""
    thresholds, levels = encoder.shipped(pipeline.protector)
    if thresholds and not strangers:
        return thresholds, levels
    if strangers:
        samples, owners, source = strangers.samples, strangers.owners, "strangers"
    else:
        samples, owners = _first_subjects(pipeline, split, _MOST_CALIBRATED_ON)
        kept, source = encoder.trusted(pipeline, samples, owners), "enrolled subjects"
        samples, owners = samples[kept], np.unique(owners[kept], return_inverse=True)[1]
    if not len(owners):
        return None, None
    thresholds = SiteThresholds.of(
        OnEachOther().scores(
            pipeline if strangers else as_for_newcomers(pipeline, samples, owners), (), samples, owners
        ),
        int(owners.max()) + 1,
        source,
    )
    return dataclasses.replace(thresholds, far=far), levels or ScoreLevels.of(pipeline, samples, owners)


def _population(encoder: ReadyEncoder, split: Split, strangers: Strangers | None) -> Population:
    """The shipped one, or else that of the strangers and the subjects together."""
    if encoder.population:
        return encoder.population
    some = split.of_subjects(set(split.dataset.subjects[:_MOST_OF_A_POPULATION]))
    sets = [read_samples(encoder.finder, [sample.picture for sample in some.enrolment])]
    sets += [strangers.samples] if strangers else []
    vectors = np.concatenate([encode_samples(encoder.encoder, samples) for samples in sets])
    return Population.fit(vectors, len(some.dataset.subjects) + (strangers.people if strangers else 0))


def _first_subjects(pipeline: Pipeline, split: Split, count: int) -> tuple[Samples, np.ndarray]:
    some = split.of_subjects(set(split.dataset.subjects[:count])).enrolment
    return pipeline.read([sample.picture for sample in some]), owners_of(some)[1]


def _why_no_threshold(thresholds: Calibration | None) -> str | None:
    if thresholds:
        return shortfall(thresholds.people, thresholds.scores, thresholds.far)
    return "the shipped thresholds hold for SFace and Revoca's protectors alone; run " + call(
        "calibrate", strangers="DIR"
    )
