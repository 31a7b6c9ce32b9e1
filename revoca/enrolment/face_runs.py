"""Makes a run of the scheme "face": an empty one, or one that enrols a folder. Nothing is trained."""

from __future__ import annotations

import dataclasses
import json
import logging
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from revoca.admission.guard import Guard
from revoca.admission.score_levels import ScoreLevels
from revoca.enrolment.direct import METHOD
from revoca.enrolment.folder import FolderEnrolment
from revoca.pipeline.parts import store_pipeline
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.reading import require_same_parts
from revoca.pipeline.splitting import split_for
from revoca.pipeline.strangers import Strangers
from revoca.runs.open_run import OpenRun
from revoca.runs.records import (
    site_thresholds_in,
    store_calibration,
    store_site_scores,
    store_split,
    usable_calibration,
)
from revoca.training.calibration import calibrate_on_strangers
from revoca.training.history import write_history
from revoca.training.plan import protector_of
from revoca.training.start_or_resume import TrainingJob
from revoca_core.data.datasets import Dataset
from revoca_core.data.samples import WHOLE
from revoca_core.data.splits import Split, owners_of
from revoca_core.encoders.encoder import Encoder
from revoca_core.encoders.onnx_encoder import InputScaling, OnnxEncoder
from revoca_core.faces import sface
from revoca_core.faces.finder import FaceFinder, find_faces
from revoca_core.faces.gate import FaceGate
from revoca_core.faces.model_files import SFACE, read_model
from revoca_core.faces.recipe import FaceRecipe
from revoca_core.faces.scheme import SCHEME
from revoca_core.faces.sface_conversion import convert_sface
from revoca_core.images.reading import check_images
from revoca_core.metrics.site_thresholds import Margins
from revoca_core.metrics.thresholds import Calibration
from revoca_core.paths import Place
from revoca_core.storage.arrays import bytes_array
from revoca_core.storage.parts import dump_parts
from revoca_core.wording import call

log = logging.getLogger("revoca")

_SHIPPED = files("revoca_core.faces")  # `benchmarks/faces/shipped.py` writes the two files in it
_MOST_CALIBRATED_ON = 500  # subjects


def create_face_run(
    job: TrainingJob,
    recipe: FaceRecipe,
    models: Place | None,
    folder: Place | None,
    protocol: Mapping[str, Any],
    strangers: Place | None,
) -> None:
    kind, settings = protector_of(recipe)
    split = (
        split_for(SCHEME, folder, protocol, job.seed)
        if folder
        else Split(Dataset(Path(), (WHOLE,), []), [], [])
    )
    finder, encoder, gate = face_parts(recipe, models)
    if folder:
        log.info("%s", split.summary())
        require_same_parts(finder, split.dataset)
        check_images(sample.files[WHOLE] for sample in split.enrolment)
    unseen = (
        Strangers.read(strangers, finder, set(split.digests), split.dataset.subjects) if strangers else None
    )

    def work(run: OpenRun) -> None:
        protector = kind(layout=finder.layout, length=encoder.length, run_token=run.run_token, **settings)
        pipeline = Pipeline(finder, encoder, protector)
        others = unseen and unseen.only_familiar(pipeline.familiar)
        calibration, levels, margins = _thresholds(recipe, pipeline, split, others)
        write_history(run.vault, {})
        with run.writing(first=True) as contents:
            contents.update({"model": dump_parts(store_pipeline(pipeline))}, margins=margins)
            store_calibration(contents, None if job.repeatable else calibration, others)
            thresholds = usable_calibration(contents)
            (guard := Guard(gate, levels)).put(contents)
            enrolment = FolderEnrolment(
                run, pipeline, guard, site_thresholds_in(contents) if thresholds else None
            )
            enrolment.enrol(split.enrolment)
            contents.tables.clear()
            contents.put(enrolment.rows.values())
            store_site_scores(contents, enrolment.site)
            store_split(contents, split, enrolment.refused)
        if folder:
            log.info(
                "%9s of %s subjects are enrolled",
                f"{len(enrolment.rows):,}",
                f"{len(split.dataset.subjects):,}",
            )
        if not (thresholds or job.repeatable):
            log.warning(
                "Revoca ships thresholds for its own encoder and protector alone. This run accepts nobody "
                "until %s has set some.",
                call("calibrate", strangers="DIR"),
            )

    job.carry_out_alone(
        lambda run, _: work(run), recipe, [split.contents(), unseen and unseen.digests], protocol
    )


def face_parts(recipe: FaceRecipe, models: Place | None) -> tuple[FaceFinder, Encoder, FaceGate]:
    """SFace judges the pictures' quality even where another network encodes them."""
    scaling = InputScaling(recipe.input_mean, recipe.input_std, recipe.input_order)
    own = OnnxEncoder.from_file(recipe.encoder, scaling) if recipe.encoder else None
    finder = find_faces(models, own.shape if own else sface.SHAPE)
    converted, gate = (
        convert_sface(read_model(SFACE, models)),
        FaceGate.load((_SHIPPED / "sface_gate.npz").read_bytes()),
    )
    if own:
        return finder, own, dataclasses.replace(gate, judge=bytes_array(converted))
    return finder, sface.sface_encoder(converted), gate


def _thresholds(
    recipe: FaceRecipe, pipeline: Pipeline, split: Split, strangers: Strangers | None
) -> tuple[Calibration | None, ScoreLevels | None, Margins]:
    """From the strangers, or else the shipped ones, or else from the subjects, whom the encoder never saw."""
    levels, source = None, "strangers"
    if recipe == FaceRecipe():
        shipped = json.loads((_SHIPPED / "sface_thresholds.json").read_bytes())
        levels = ScoreLevels(**shipped["levels"])
        if not strangers:
            return Calibration(**shipped["calibration"]), levels, Margins(**shipped["margins"])
    if not strangers:
        some = split.of_subjects(set(split.dataset.subjects[:_MOST_CALIBRATED_ON])).enrolment
        if not some:
            return None, None, Margins()
        read = Strangers(
            str(split.dataset.root), pipeline.read([s.files for s in some]), owners_of(some)[1], []
        )
        strangers, source = read.only_familiar(pipeline.familiar), "enrolled subjects"
    calibration = calibrate_on_strangers(pipeline, METHOD.claims, (), strangers)
    levels = levels or ScoreLevels.of(pipeline, strangers.samples, strangers.owners)
    return dataclasses.replace(calibration, source=source, far=SCHEME.far), levels, Margins()
