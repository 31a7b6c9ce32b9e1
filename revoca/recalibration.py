"""`revoca calibrate`: sets the thresholds of a trained run."""

from __future__ import annotations

import dataclasses
import logging
import os

from revoca import installing
from revoca.calibration import calibrate_by_folds, calibrate_on_strangers
from revoca.guard import Guard, NoGoodPicturesError, guard_of
from revoca.loaded import Loaded
from revoca.locking import exclusive
from revoca.run import Run, calibration_in
from revoca.schemes import with_templates
from revoca.sources import learnt_from, recall
from revoca.strangers import Strangers
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.splits import Split
from revoca_core.thresholds import FAR, RATE_LIMIT, SEARCH_RATE, Calibration, require_support

log = logging.getLogger("revoca")


def recalibrate(run: Run, far: float | None, folder: Place | None, search_rate: float | None) -> Calibration:
    """Reuses the run's impostor scores if it has any and no `folder` of strangers is given."""
    for flag, rate in (("--far", far), ("--search-rate", search_rate)):
        if rate is not None and not 0 < rate < RATE_LIMIT:
            raise RevocaError(
                f"{flag} is a fraction between 0 and {RATE_LIMIT}, such as 0.001 for 0.1%; got {rate}"
            )
    with_templates(run.store.folder)
    with exclusive(run.store):
        with run.store.reading() as contents:
            loaded, old = run.loaded(contents), calibration_in(contents)
        far = far or (old.far if old else FAR)
        guard = _guard(run, loaded, folder)
        try:
            found, strangers = (
                (old, None) if old and old.levels and not folder else _measure(run, folder, far)
            )
            require_support(found.people, found.scores, far, "no threshold was changed")
        except RevocaError as error:
            # Any good pictures give a gate, the subjects' own too. Thresholds ask for more.
            if not (guard and guard.from_stand_ins):
                raise
            partly = f"The run has gained its quality gate, but no new thresholds: {error}"
            if not (old and old.supports(far)):
                guard.keep(run.store)
                raise RevocaError(partly) from None
            log.warning("%s", partly)
            found, strangers = old, None
        search_rate = search_rate or (old.search_rate if old else SEARCH_RATE)
        result = dataclasses.replace(found, far=far, search_rate=search_rate)
        if guard:
            guard.keep(run.store)
        with run.store.writing() as contents:
            if found is old:
                contents.update({}, calibration=dataclasses.asdict(result))
            else:
                installing.store_calibration(contents, result, strangers)
    return result


def _guard(run: Run, loaded: Loaded, folder: Place | None) -> Guard | None:
    """None where there is no gate to be had, which is no reason to leave the thresholds as they are."""
    if run.store.settings["repeatable"]:
        return None
    try:
        return guard_of(run.store, loaded, folder, improve=True)
    except NoGoodPicturesError as error:
        log.warning("%s", error)
        return None


def _measure(run: Run, folder: Place | None, far: float) -> tuple[Calibration, Strangers | None]:
    with run.store.reading() as contents:
        loaded, rows, split = run.loaded(contents), contents.rows(), Split.load(contents.file("split"))
    system, names = loaded.system, {row.subject for row in rows}
    retrains = system.design.scheme.retrains
    if retrains and not rows:
        raise RevocaError(f"{run.path}: nobody is enrolled; enrol somebody first")
    if folder:
        strangers = Strangers.read(folder, loaded.reader, {*learnt_from(rows), *split.digests}, names)
        strangers, tokens = strangers.familiar_to(system.likeness), [run.store.token(r.nonce) for r in rows]
        return calibrate_on_strangers(system, tokens, strangers), strangers
    samples = (
        recall(rows) if retrains else split.remaining(names).checked("calibrate with --strangers").enrolment
    )
    tokens = [os.urandom(32) for _ in {sample.subject for sample in samples}]
    _, data = installing.training_set(loaded.reader, samples, tokens, run.store.settings["seed"])
    return calibrate_by_folds(system.design, data, installing.local_trainer(data.seed), far), None
