"""Makes a run of the scheme "face": an empty one, or one that enrols a folder. Nothing is trained."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from revoca.admission.guard import Guard
from revoca.enrolment.face_thresholds import first_thresholds
from revoca.enrolment.folder import FolderEnrolment
from revoca.pipeline.parts import store_pipeline
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.protectors import protector_of
from revoca.pipeline.reading import require_same_parts
from revoca.pipeline.splitting import split_for
from revoca.pipeline.strangers import Strangers
from revoca.runs.checkpoints import SealedCheckpoints
from revoca.runs.open_run import OpenRun
from revoca.runs.records import (
    store_calibration,
    store_site_scores,
    store_split,
)
from revoca.training.history import write_history
from revoca.training.start_or_resume import TrainingJob
from revoca_core.data.datasets import Dataset
from revoca_core.data.samples import WHOLE
from revoca_core.data.splits import Split
from revoca_core.encoders.encoder import Encoder
from revoca_core.encoders.onnx_encoder import InputScaling, OnnxEncoder
from revoca_core.errors import InputError
from revoca_core.faces import sface
from revoca_core.faces.finder import FaceFinder, find_faces
from revoca_core.faces.gate import FaceGate
from revoca_core.faces.model_files import SFACE, read_model
from revoca_core.faces.recipe import FaceRecipe
from revoca_core.faces.scheme import SCHEME
from revoca_core.faces.sface_conversion import convert_sface
from revoca_core.images.reading import check_images
from revoca_core.metrics.thresholds import Calibration, shortfall
from revoca_core.paths import Place
from revoca_core.storage.arrays import bytes_array
from revoca_core.storage.parts import dump_parts
from revoca_core.wording import call

log = logging.getLogger("revoca")


def create_face_run(
    job: TrainingJob,
    recipe: FaceRecipe,
    models: Place | None,
    folder: Place | None,
    protocol: Mapping[str, Any],
    strangers: Place | None,
) -> None:
    unbound = protector_of(recipe)
    nobody = Split(Dataset(Path(), (WHOLE,), []), [], [])
    split = nobody if folder is None else split_for(SCHEME, folder, protocol, job.seed)
    finder, encoder, gate = _parts(recipe, models)
    require_same_parts(finder, split.dataset)
    if split.digests:
        log.info("%s", split.summary())
        check_images(sample.files[WHOLE] for sample in split.enrolment)
    subjects = split.dataset.subjects
    unseen = Strangers.read(strangers, finder, set(split.digests), subjects) if strangers else None

    def work(run: OpenRun, checkpoints: SealedCheckpoints) -> None:
        checkpoints.keep("begun", lambda: b"yes")  # so that a model without a state is not taken for damage
        protector = dataclasses.replace(
            unbound, layout=finder.layout, length=encoder.length, run_token=run.run_token
        )
        pipeline = Pipeline(finder, encoder, protector)
        others = unseen and unseen.only_familiar(pipeline.familiar)
        thresholds, levels = (
            (None, None) if job.repeatable else first_thresholds(recipe, pipeline, gate, split, others)
        )
        usable = thresholds if thresholds and thresholds.supports(thresholds.far) else None
        enrolment = FolderEnrolment(run, pipeline, Guard(gate, levels), usable)
        enrolment.enrol(split.enrolment)
        if subjects and not enrolment.rows:
            raise InputError(f"{folder}: nobody in it could be enrolled; name a folder of photos of faces")
        write_history(run.vault, {})
        with run.writing(first=True) as contents:
            model = dump_parts(store_pipeline(pipeline))
            contents.update({"model": model}, margins=thresholds.margins if thresholds else ())
            store_calibration(contents, thresholds, others)
            store_site_scores(contents, enrolment.site)
            store_split(contents, split, enrolment.refused)
            enrolment.guard.put(contents)
            contents.put(enrolment.rows.values())
        if subjects:
            log.info("%9s of %s subjects are enrolled", f"{len(enrolment.rows):,}", f"{len(subjects):,}")
        if not (usable or job.repeatable):
            log.warning("This run accepts nobody yet: %s.", _why_no_threshold(thresholds))

    job.carry_out_alone(work, recipe, [split.contents(), unseen and unseen.digests], protocol)


def _why_no_threshold(thresholds: Calibration | None) -> str | None:
    if thresholds:
        return shortfall(thresholds.people, thresholds.scores, thresholds.far)
    return "the shipped thresholds hold for the default settings alone; run " + call(
        "calibrate", strangers="DIR"
    )


def _parts(recipe: FaceRecipe, models: Place | None) -> tuple[FaceFinder, Encoder, FaceGate]:
    """SFace judges the pictures' quality even where another network encodes them."""
    scaling = InputScaling(recipe.input_mean, recipe.input_std, recipe.input_order)
    own = OnnxEncoder.from_file(recipe.encoder, scaling) if recipe.encoder else None
    finder = find_faces(models, own.shape if own else sface.SHAPE)
    converted = convert_sface(read_model(SFACE, models))
    gate = FaceGate.load((sface.SHIPPED / "sface_gate.npz").read_bytes())
    if own:
        return finder, own, dataclasses.replace(gate, judge=bytes_array(converted))
    return finder, sface.sface_encoder(converted), gate
