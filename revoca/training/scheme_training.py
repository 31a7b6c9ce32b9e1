"""Trains a scheme on a folder of subjects, and enrols them."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from revoca.admission.guard import Guard
from revoca.admission.screening import copied_files, first_gate, screen, without_good_pictures
from revoca.ledger.enrolments import record_creation
from revoca.pipeline.protectors import protector_of
from revoca.pipeline.splitting import split_for
from revoca.pipeline.strangers import Strangers
from revoca.runs.checkpoints import SealedCheckpoints
from revoca.runs.contents import Row
from revoca.runs.enrolment_images import sources_of
from revoca.runs.keyless_run import vault_at
from revoca.runs.open_run import OpenRun
from revoca.runs.records import store_split
from revoca.runs.sealed_run import SealedRun
from revoca.training.enrolment_method import EnrolmentMethod
from revoca.training.history import write_history
from revoca.training.plan import TrainingPlan, training_of
from revoca.training.start_or_resume import TrainingJob
from revoca.training.trained_model import train_model
from revoca.training.training_samples import read_training_set
from revoca_core.data.datasets import Sample
from revoca_core.data.samples import WHOLE
from revoca_core.data.splits import Split
from revoca_core.errors import InputError
from revoca_core.finders.crops import CropFinder
from revoca_core.finders.finder import Finder
from revoca_core.images.reading import check_images
from revoca_core.nn import devices
from revoca_core.nn.recipe import EncoderRecipe
from revoca_core.paths import Place
from revoca_core.scheme import Scheme
from revoca_core.storage.arrays import dump_arrays
from revoca_core.storage.parts import dump_parts, load_parts
from revoca_core.wording import option

log = logging.getLogger("revoca")

_NO_DETECTOR = hashlib.sha256().hexdigest()
_FACE_ZOOM = 1.3  # so that little hair or background is left, as in the cropped data sets


def train_scheme(
    job: TrainingJob,
    scheme: Scheme,
    method: EnrolmentMethod,
    recipe: EncoderRecipe,
    folder: Place,
    protocol: Mapping[str, Any],
    detector: Place | None,
    strangers: Place | None,
    faces: Callable[[tuple[int, ...], float], Finder] | None,
) -> None:
    """`faces` makes the finder for uncropped photos of faces, from a region's shape and a zoom."""
    protector_of(recipe)  # so that a wrong one is refused before training, and not after
    split = split_for(scheme, folder, protocol, job.seed)
    parts = split.dataset.parts
    if (detector or parts != (WHOLE,)) and not scheme.takes_parts:
        raise InputError(
            f"{scheme.name} takes one cropped image a sample, with no {option('detector')} or part folders"
        )
    if detector and parts != (WHOLE,):
        raise InputError(f"{folder}: holds parts that are cropped already; leave out {option('detector')}")
    if faces and not scheme.takes_faces:
        raise InputError(f"{scheme.name} takes no faces; leave out {option('find_faces', True)}")
    log.info("%s", split.summary())
    check_images(path for sample in split.dataset.samples for path in sample.files.values())
    finder, detector_id, finder_files = (
        (faces(recipe.shape, _FACE_ZOOM), "faces", {}) if faces else _finder(job, recipe, split, detector)
    )
    subjects = split.dataset.subjects
    samples, without_tokens = read_training_set(finder, split.enrolment, [b""] * len(subjects), job.seed)
    unseen = Strangers.read(strangers, finder, set(split.digests), subjects) if strangers else None
    # A repeatable run accepts nobody, and enrols every sample, as the papers do.
    gate = None if job.repeatable else first_gate(without_tokens, unseen)
    good = screen(gate, samples, without_tokens, copied_files(split)) if gate else np.ones(len(samples), bool)
    if not good.any():
        raise InputError(f"{folder}: every picture is unlike the strangers'; take both in the same way")
    trainer, training = job.trainer(), training_of(scheme)
    good = trainer.from_chief(good)
    refused = [sample.key for sample in itertools.compress(samples, ~good)]
    if lost := without_good_pictures(samples, good):
        log.warning("Not enrolled, for want of a good picture: %s", ", ".join(lost))
    shown = method.may_learn(good) if recipe.learns else good  # which then set the thresholds
    if withheld := not shown.all():
        samples, without_tokens = list(itertools.compress(samples, shown)), without_tokens.only(shown)
        good = good[shown]

    def work(run: SealedRun, checkpoints: SealedCheckpoints) -> None:
        if withheld and not checkpoints.read("kept-screened"):
            checkpoints.clear()  # a training that began unscreened has learnt from the refused samples
        checkpoints.keep("screened", lambda: b"yes")
        rows = _rows_without_templates(run, checkpoints, samples, split)
        data = dataclasses.replace(without_tokens, tokens=[run.token(row.nonce) for row in rows])
        plan = TrainingPlan(training, recipe, finder, run.run_token)
        far = scheme.far if unseen or (recipe.calibrate and not job.repeatable) else None
        model = train_model(plan, method.claims, data, trainer, unseen, far)
        enrolled, rows = data.only(good), [rows[owner] for owner in np.unique(data.owners[good])]
        rows = method.enrol_learnt(model.pipeline, model.calibration, enrolled, rows)
        write_history(run.vault, model.history)
        guard = gate and Guard(gate, method.score_levels(model.pipeline, enrolled.samples, enrolled.owners))
        with run.writing(first=True) as contents:
            model.install(contents, rows)
            contents.update(finder_files)
            store_split(contents, split, refused)
            if guard:
                guard.put(contents)
            record_creation(contents.ledger, rows)
        run.upgrade()

    def assist() -> None:
        trainer.fit(training.task(recipe, without_tokens, trainer.from_chief), recipe)

    inputs = [split.contents(), detector_id, unseen and unseen.digests]
    job.carry_out(trainer, work, assist, recipe, inputs, **protocol)


def _rows_without_templates(
    run: SealedRun, checkpoints: SealedCheckpoints, samples: Sequence[Sample], split: Split
) -> list[Row]:
    """One for each subject, with the nonce that it had when the training began."""
    digests = {key: digest for _, key, digest in split.contents()}
    groups = {name: list(group) for name, group in itertools.groupby(samples, lambda sample: sample.subject)}
    nonces = checkpoints.keep(
        "nonces", lambda: json.dumps([run.nonce(name).hex() for name in groups]).encode()
    )
    return [
        Row(name, bytes.fromhex(nonce), b"", sources_of((sample, digests[sample.key]) for sample in group))
        for nonce, (name, group) in zip(json.loads(nonces), groups.items(), strict=True)
    ]


def _finder(
    job: TrainingJob, recipe: EncoderRecipe, split: Split, detector: Place | None
) -> tuple[Finder, str, dict[str, bytes]]:
    """The finder, its detector's id, and further files for the run. Only the chief can unseal a detector."""
    if not detector:
        return CropFinder(recipe.layout(1, split.dataset.parts), recipe.shape), _NO_DETECTOR, {}
    from roi_detector.finder import HandFinder, fingers_and_parts
    from roi_detector.stored import restore_detector

    sent, files = b"", {}
    if devices.is_chief():
        source = OpenRun(vault_at(detector), job.key_file)
        with source.reading() as contents:
            sent = dump_parts({"detector": source.require_detector(contents)})
            files["keras-detector"] = dump_arrays(source.keras_arrays(contents, "detector"))
    stored = load_parts(job.trainer().bytes_from_chief(sent))["detector"]
    restored = restore_detector(stored)
    layout = recipe.layout(*fingers_and_parts(restored, [sample.files[WHOLE] for sample in split.enrolment]))
    log.info("%9s finger(s) a photo, with the parts %s", layout.fingers, ", ".join(layout.parts))
    return HandFinder(layout, recipe.shape, restored, stored), stored.settings["id"], files
