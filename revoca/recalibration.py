"""`revoca calibrate`: sets the thresholds of a trained run."""

from __future__ import annotations

import dataclasses
import os

from revoca import installing
from revoca.calibration import calibrate_by_folds, calibrate_on_strangers
from revoca.locking import exclusive
from revoca.run import Run, calibration_in
from revoca.schemes import with_templates
from revoca.sources import learnt_from, recall
from revoca.strangers import Strangers
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.splits import Split
from revoca_core.thresholds import FAR, RATE_LIMIT, SEARCH_RATE, Calibration, require_support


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
            old = calibration_in(contents)
        far = far or (old.far if old else FAR)
        found, strangers = (old, None) if old and old.levels and not folder else _measure(run, folder, far)
        require_support(found.people, found.scores, far)
        search_rate = search_rate or (old.search_rate if old else SEARCH_RATE)
        result = dataclasses.replace(found, far=far, search_rate=search_rate)
        with run.store.writing() as contents:
            if found is old:
                contents.update({}, calibration=dataclasses.asdict(result))
            else:
                installing.store_calibration(contents, result, strangers)
    return result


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
    data = installing.training_set(loaded.reader, samples, tokens, run.store.settings["seed"])
    return calibrate_by_folds(system.design, data, installing.local_trainer(data.seed), far), None
