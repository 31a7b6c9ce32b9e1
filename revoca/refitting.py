"""Changes to a trained run that need training: enrolment in a scheme that retrains, and calibration."""

from __future__ import annotations

import dataclasses
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from revoca import installing
from revoca.calibration import Strangers, calibrate_by_folds, calibrate_on_strangers
from revoca.locking import exclusive
from revoca.reader import Picture, Reader
from revoca.run import Run, calibration_in
from revoca_core.datasets import Sample
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.quiet import start_tensorflow
from revoca_core.samples import WHOLE
from revoca_core.scheme import TrainingSet
from revoca_core.splits import Split, owners_of
from revoca_core.store import Row
from revoca_core.thresholds import FAR, SEARCH_RATE, Calibration, shortfall

if TYPE_CHECKING:
    from revoca_core.training import Trainer

log = logging.getLogger("revoca")


def refit(run: Run, subject: str, pictures: Sequence[Picture], replace: bool) -> None:
    """Trains on everybody and the newcomer, with fresh codes. Until that is done the old model serves."""
    paths = [Path(picture).absolute() for picture in pictures if isinstance(picture, str | os.PathLike)]
    if len(paths) < len(pictures):
        raise RevocaError(
            "this scheme reads its enrolment images again at every enrolment; pass paths of files"
        )
    store = run.store
    with exclusive(store):
        with store.reading() as contents:
            contents.vault.admit(subject, replace)
            loaded, before, old = run.loaded(contents), contents.rows(), calibration_in(contents)
            folder = contents.state["strangers"]
        new = Row(
            subject, b"", b"", installing.remember([Sample(subject, str(p), {WHOLE: p}) for p in paths])
        )
        kept = [row for row in before if row.subject != subject]
        rows = [row._replace(nonce=store.nonce(row.subject)) for row in (*kept, new)]
        samples = installing.recall(rows)
        data = _training_set(run, loaded.reader, samples, [store.token(row.nonce) for row in rows])
        known = {sample.digest() for sample in samples}
        strangers = Strangers.read(folder, loaded.reader, known) if folder else None
        log.warning(
            "Enrolling %r retrains the network on all %d subjects, with fresh codes.", subject, len(rows)
        )
        fitted = installing.fit(
            loaded.system.design, data, rows, _trainer(run), strangers, old.far if old else None
        )
        if old and fitted.calibration:
            if old.levels:  # a run that decides must not be swapped for one that accepts nobody
                _require_support(fitted.calibration)
            fitted = dataclasses.replace(
                fitted, calibration=dataclasses.replace(fitted.calibration, search_rate=old.search_rate)
            )
        with store.writing() as contents:
            revoked = {row.subject for row in before} - set(contents.vault.subjects())
            fitted.install(contents, without=revoked)
        installing.write_history(store, fitted.history)
    if subject in revoked:
        raise RevocaError(
            f"{subject!r} was revoked while the network trained, and stays so; enrol them again"
        )


def recalibrate(run: Run, far: float | None, folder: Place | None, search_rate: float | None) -> Calibration:
    """Reuses the run's impostor scores if it has any and no `folder` of strangers is given."""
    for flag, rate in (("--far", far), ("--search-rate", search_rate)):
        if rate is not None and not 0 < rate < 0.5:
            raise RevocaError(
                f"{flag} is a fraction above 0 and below 0.5, such as 0.001 for 0.1%; got {rate}"
            )
    store = run.store
    with exclusive(store):
        with store.reading() as contents:
            loaded, rows, old = run.loaded(contents), contents.rows(), calibration_in(contents)
            split = Split.load(contents.file("split"))
        far, search_rate = (
            far or (old.far if old else FAR),
            search_rate or (old.search_rate if old else SEARCH_RATE),
        )
        system, strangers = loaded.system, None
        if old and old.levels and not folder:
            result = old
        else:
            retrains = system.design.scheme.retrains
            if retrains and not rows:
                raise RevocaError(f"{run.path}: nobody is enrolled; enrol somebody first")
            if folder:
                known = {digest for row in rows if retrains for _, digest in json.loads(row.sources)}
                strangers = Strangers.read(folder, loaded.reader, known | set(split.digests))
                result = calibrate_on_strangers(system, [store.token(row.nonce) for row in rows], strangers)
            else:
                samples = installing.recall(rows) if retrains else split.checked().enrolment
                tokens = [os.urandom(32) for _ in {sample.subject for sample in samples}]
                data = _training_set(run, loaded.reader, samples, tokens)
                result = calibrate_by_folds(system.design, data, _trainer(run), far)
        result = dataclasses.replace(result, far=far, search_rate=search_rate)
        _require_support(result)
        with store.writing() as contents:
            if old and old.levels and not folder:
                contents.update({}, calibration=dataclasses.asdict(result))
            else:
                installing.store_calibration(contents, result, strangers)
    return result


def _require_support(calibration: Calibration) -> None:
    if missing := shortfall(calibration.people, calibration.scores, calibration.far):
        raise RevocaError(f"nothing was changed, because {missing}")


def _training_set(run: Run, reader: Reader, samples: Sequence[Sample], tokens: list[bytes]) -> TrainingSet:
    read = reader.read([sample.files for sample in samples], strict=False)
    usable = read.usable
    return TrainingSet(
        read[usable], owners_of(samples)[1][usable], tokens, reader.layout, run.store.settings["seed"]
    )


def _trainer(run: Run) -> Trainer:
    start_tensorflow()
    from revoca_core import devices
    from revoca_core.training import Trainer

    return Trainer(run.store.settings["seed"], strategy=devices.local_strategy())
