"""Sets the thresholds of a run that is trained already."""

from __future__ import annotations

import dataclasses
import logging
import os

from revoca.admission.guard import Guard
from revoca.admission.guard_fitting import guard_of
from revoca.ledger import events
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.strangers import Strangers
from revoca.runs.enrolment_images import subjects_by_digest
from revoca.runs.open_run import OpenRun
from revoca.runs.records import calibration_in, split_in, store_calibration
from revoca.training.calibration import calibrate_by_folds, calibrate_on_strangers, calibrate_on_subjects
from revoca.training.enrolment_method import EnrolmentMethod
from revoca.training.plan import TrainingPlan
from revoca.training.trainers import local_trainer
from revoca.training.training_samples import read_training_set
from revoca_core.errors import InputError, NotCalibratedError, RevocaError
from revoca_core.metrics.thresholds import RATE_LIMIT, SEARCH_RATE, Calibration, require_support
from revoca_core.paths import Place
from revoca_core.wording import option

log = logging.getLogger("revoca")


def recalibrate(
    run: OpenRun, method: EnrolmentMethod, far: float | None, folder: Place | None, search_rate: float | None
) -> Calibration:
    """Reuses the run's impostor scores if it has any and no `folder` of strangers is given."""
    for name, rate in (("far", far), ("search_rate", search_rate)):
        if rate is not None and not 0 < rate < RATE_LIMIT:
            raise InputError(
                f"{option(name)} is a fraction between 0 and {RATE_LIMIT}, such as 0.001 for 0.1%; got {rate}"
            )
    with run.vault.training_lock():
        with run.reading() as contents:
            pipeline, old = run.pipeline(contents), calibration_in(contents)
        far = far or (old.far if old else run.scheme.far)
        guard = _guard(run, method, pipeline, folder)
        try:
            found, strangers = (
                (old, None) if old and old.levels and not folder else _measure(run, method, folder, far)
            )
            again = {"strangers": "DIR"} if folder else {}
            require_support(found.people, found.scores, far, "no threshold was changed", **again)
        except RevocaError as error:
            # Any good pictures give a gate, the subjects' own too. Thresholds ask for more.
            if not (guard and guard.from_stand_ins):
                raise
            partly = f"The run has gained its quality gate, but no new thresholds: {error}"
            if not (old and old.supports(far)):
                guard.keep(run)
                raise NotCalibratedError(partly) from None
            log.warning("%s", partly)
            found, strangers = old, None
        search_rate = search_rate or (old.search_rate if old else SEARCH_RATE)
        result = dataclasses.replace(found, far=far, search_rate=search_rate)
        if guard and strangers and not guard.levels:
            levels = method.score_levels(pipeline, strangers.samples, strangers.owners)
            guard = dataclasses.replace(guard, levels=levels, stored=False) if levels else guard
        if guard:
            guard.keep(run)
        with run.writing() as contents:
            if found is old:
                contents.update({}, calibration=result.as_json())
            else:
                store_calibration(contents, result, strangers)
            events.record(contents.ledger, "calibrate", detail=f"far {far:g}, search rate {search_rate:g}")
            return calibration_in(contents) or result


def _guard(run: OpenRun, method: EnrolmentMethod, pipeline: Pipeline, folder: Place | None) -> Guard | None:
    """None where there is no gate to be had, which is no reason to leave the thresholds as they are."""
    if run.settings["repeatable"]:
        return None
    try:
        return guard_of(run, pipeline, method.score_levels, folder, improve=True)
    except NotCalibratedError as error:
        log.warning("%s", error)
        return None


def _measure(
    run: OpenRun, method: EnrolmentMethod, folder: Place | None, far: float
) -> tuple[Calibration, Strangers | None]:
    with run.reading() as contents:
        pipeline, rows, split = run.pipeline(contents), contents.rows(), split_in(contents)
        refused = set(contents.state.get("refused", ()))
    if not method.claims.a_photo(len(rows), unseen=2):
        raise NotCalibratedError(f"{run.vault.location}: nobody is enrolled; enrol somebody first")
    if folder:
        used, names = {*subjects_by_digest(rows), *split.digests}, {row.subject for row in rows}
        strangers = Strangers.read(folder, pipeline.finder, used, names).only_familiar(pipeline.familiar)
        tokens = [run.token(row.nonce) for row in rows]
        return calibrate_on_strangers(pipeline, method.claims, tokens, strangers), strangers
    plan, samples = TrainingPlan.of(run, pipeline.finder), method.learnt_samples(rows, split)
    if not plan.recipe.learns:
        samples = [sample for sample in samples if sample.key not in refused]
    tokens = [os.urandom(32) for _ in {sample.subject for sample in samples}]
    _, data = read_training_set(pipeline.finder, samples, tokens, run.settings["seed"])
    if not plan.recipe.learns:
        return calibrate_on_subjects(pipeline, method.claims, data), None
    return calibrate_by_folds(plan, method.claims, data, local_trainer(data.seed), far), None
