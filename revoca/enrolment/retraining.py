"""Enrolment with a network that must learn each subject's code, as DSE's does."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from revoca.admission.checks import vectors_of_good_pictures
from revoca.admission.guard_fitting import guard_of
from revoca.admission.newcomers import DUPLICATE, refuse_duplicate
from revoca.admission.request import EnrolmentRequest
from revoca.admission.screening import screen, without_good_pictures
from revoca.enrolment.lockouts import locked_out
from revoca.ledger.enrolments import record_enrolments, register_older_templates
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.strangers import Strangers
from revoca.runs.contents import Row
from revoca.runs.enrolment_images import samples_in, sources_of, subjects_by_digest, verified_samples
from revoca.runs.open_run import OpenRun
from revoca.runs.records import calibration_in, calibration_photos, usable_calibration
from revoca.runs.search import Search
from revoca.training.calibration import expected_impostor_counts
from revoca.training.enrolment_method import EnrolmentMethod
from revoca.training.history import write_history
from revoca.training.impostor_claims import OnTheEnrolled
from revoca.training.plan import TrainingPlan
from revoca.training.trained_model import train_model
from revoca.training.trainers import local_trainer
from revoca.training.training_samples import read_training_set
from revoca_core.data.datasets import Sample
from revoca_core.data.samples import WHOLE, Samples
from revoca_core.data.splits import Split
from revoca_core.data.training_set import TrainingSet
from revoca_core.errors import (
    InputError,
    NotEnrolledError,
    RefusedError,
    TrainingError,
    UnsupportedError,
    some_of,
)
from revoca_core.finders.finder import Finder
from revoca_core.images.pictures import Picture, name_of
from revoca_core.metrics.thresholds import Calibration, require_support
from revoca_core.protectors.protector import NO_VECTORS
from revoca_core.quality.gate import Gate
from revoca_core.wording import call, field, option

log = logging.getLogger("revoca")


class EnrolmentByRetraining:
    claims = OnTheEnrolled()

    def enrol(self, run: OpenRun, request: EnrolmentRequest) -> None:
        """Trains on everybody and the newcomer, with fresh codes. Until that is done the old model serves."""
        subject, pictures, replace, allow_duplicate, token, bits = request
        if token or bits is not None:
            raise UnsupportedError(
                f"the network of {run.kind} learns every code, of one length, so nobody holds a token; "
                f"leave out {option('token_out')} and {option('bits')}"
            )
        paths = _lasting_paths(pictures)
        with run.vault.training_lock():
            with run.reading() as contents:
                pipeline = run.pipeline(contents)
                contents.require_free(subject, replace)
                before, old, in_force = (
                    contents.rows(),
                    calibration_in(contents),
                    usable_calibration(contents),
                )
                folder, calibrated_on = calibration_photos(contents)
            guard = guard_of(run, pipeline, self.score_levels, improve=True)
            vectors = vectors_of_good_pictures(pipeline, guard.gate, pictures)
            kept = [row for row in before if row.subject != subject]
            rows = _rows_with_fresh_nonces(run, kept, subject, paths)
            if in_force and not allow_duplicate:
                # These scores have a ceiling, so the threshold never goes past the highest impostor's.
                threshold = in_force.level(in_force.search_rate / max(len(kept), 1))
                refuse_duplicate(Search.among(run, pipeline, kept), subject, vectors, threshold)
            plan, data = TrainingPlan.of(run, pipeline.finder), _good_samples(run, pipeline, guard.gate, rows)
            strangers = _same_strangers(folder, calibrated_on, pipeline.finder, rows) if folder else None
            if kept and in_force:  # a run that decides must not turn into one that cannot
                require_support(
                    *expected_impostor_counts(plan, self.claims, data.owners, strangers), in_force.far
                )

            log.warning(
                "Enrolling %r retrains the network on %d subjects, with fresh codes.", subject, len(rows)
            )
            far = old.far if old else None
            model = train_model(plan, self.claims, data, local_trainer(data.seed), strangers, far)
            rows = _with_templates(model.pipeline, data, rows)
            if rejected := locked_out(model.pipeline, data, rows, model.calibration):
                # Whoever the model in force turns away too must not block every enrolment.
                known = dataclasses.replace(data, tokens=[run.token(row.nonce) for row in kept])
                _refuse_new_lockouts(rejected, locked_out(pipeline, known, kept, old))
            if old and model.calibration:
                calibration = dataclasses.replace(model.calibration, search_rate=old.search_rate)
                model = dataclasses.replace(model, calibration=calibration)
            guard.keep(run)
            with run.writing() as contents:
                revoked = {row.subject for row in before} - set(contents.tables.subjects())
                model.install(contents, (row for row in rows if row.subject not in revoked))
                register_older_templates(contents.ledger, [r for r in before if r.subject not in revoked])
                if subject not in revoked:
                    record_enrolments(contents.ledger, rows[-1:], [r for r in before if r.subject == subject])
            write_history(run.vault, model.history)
        if subject in revoked:
            raise NotEnrolledError(
                f"{subject!r} was revoked while the network trained, and stays so; enrol them again"
            )

    def may_learn(self, good: np.ndarray) -> np.ndarray:
        return good  # the network is the template

    def enrol_learnt(
        self, pipeline: Pipeline, calibration: Calibration | None, data: TrainingSet, rows: Sequence[Row]
    ) -> list[Row]:
        filled = _with_templates(pipeline, data, rows)
        if rejected := locked_out(pipeline, data, filled, calibration):
            log.warning(
                "The network rejects %s even on their enrolment photos; train again with more %s",
                some_of([repr(name) for name in rejected], 5),
                field("epochs"),
            )
        return filled

    def score_levels(self, pipeline: Pipeline, samples: Samples, owners: np.ndarray) -> None:
        """The network cannot compare two pictures of people whom it has not learnt."""

    def learnt_samples(self, rows: Sequence[Row], split: Split) -> list[Sample]:
        return verified_samples(rows)


METHOD: EnrolmentMethod = EnrolmentByRetraining()


def _lasting_paths(pictures: Sequence[Picture]) -> list[Path]:
    """The files behind the result of `picture_list`. Refuses pipes, and whatever is only in memory."""
    paths = []
    for picture in pictures:
        if not isinstance(picture, str | os.PathLike):
            raise InputError(
                f"{name_of(picture)}: not a file that stays, and this scheme reads its images again at every "
                "enrolment; save them, and pass paths of files"
            )
        paths.append(Path(picture).absolute())
    return paths


def _rows_with_fresh_nonces(
    run: OpenRun, kept: Sequence[Row], subject: str, paths: Sequence[Path]
) -> list[Row]:
    """The `kept` subjects and then the newcomer, all without templates."""
    samples = [Sample(subject, str(path), {WHOLE: path}) for path in paths]
    new, owners = [(sample, sample.digest()) for sample in samples], subjects_by_digest(kept)
    if twins := {owners[digest] for _, digest in new if digest in owners}:
        raise RefusedError(
            f"these images enrol {min(twins)!r} already, and a face has one code; revoke that name", DUPLICATE
        )
    sources = {row.subject: sources_of(samples_in([row])) for row in kept} | {subject: sources_of(new)}
    return [Row(name, run.nonce(name), b"", listed) for name, listed in sources.items()]


def _good_samples(run: OpenRun, pipeline: Pipeline, gate: Gate, rows: Sequence[Row]) -> TrainingSet:
    """Everybody's samples are screened, for some may have enrolled before the run had this gate."""
    tokens = [run.token(row.nonce) for row in rows]
    samples, data = read_training_set(pipeline.finder, verified_samples(rows), tokens, run.settings["seed"])
    good = screen(gate, samples, data, {})
    if lost := without_good_pictures(samples, good):
        raise InputError(
            f"nothing was changed, because no picture of {some_of(lost, 5)} is good enough to train on "
            "again; revoke them, and enrol them from better pictures"
        )
    return data.only(good)


def _same_strangers(folder: str, digests: set[str], finder: Finder, rows: Sequence[Row]) -> Strangers:
    """Those who set the thresholds before, less any who have since been enrolled."""
    if Path(folder).is_dir():
        strangers = Strangers.read(
            folder, finder, subjects_by_digest(rows), [row.subject for row in rows], digests
        )
        if set(strangers.digests) <= digests:
            return strangers
    raise InputError(
        f"{folder}: the strangers who set the thresholds are missing or changed; put them back, or run "
        f"{call('relocate', folders='DIR')} or {call('calibrate', strangers='DIR')} first"
    )


def _with_templates(pipeline: Pipeline, data: TrainingSet, rows: Sequence[Row]) -> list[Row]:
    return [
        row._replace(template=pipeline.protector.enrol(NO_VECTORS, token))
        for row, token in zip(rows, data.tokens, strict=True)
    ]


def _refuse_new_lockouts(rejected: Sequence[str], already: Sequence[str]) -> None:
    if lost := [repr(name) for name in rejected if name not in already]:
        raise TrainingError(
            f"nothing was changed, because the new network rejects {some_of(lost, 5)}; enrol again with more "
            f"photos, of somebody who is not enrolled yet, or train a new run with more {field('epochs')}"
        )
