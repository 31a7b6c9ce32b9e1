"""Enrolment in a scheme that retrains."""

from __future__ import annotations

import dataclasses
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from revoca import installing
from revoca.admission import DUPLICATE, read_good_pictures, refuse_duplicate
from revoca.calibration import foresee
from revoca.guard import guard_of
from revoca.history import write_history
from revoca.locking import exclusive
from revoca.lockouts import locked_out
from revoca.picture_forms import Picture, name_of
from revoca.reader import Reader
from revoca.run import Run, calibration_in, usable_calibration
from revoca.screening import screen, without_good_pictures
from revoca.sources import learnt_from, recall, remember
from revoca.strangers import Strangers
from revoca_core.datasets import Sample
from revoca_core.errors import RefusedError, RevocaError, some_of
from revoca_core.samples import WHOLE
from revoca_core.store import Row
from revoca_core.thresholds import require_support

log = logging.getLogger("revoca")


def lasting_paths(pictures: Sequence[Picture]) -> list[Path]:
    """The files behind the result of `picture_list`. Refuses pipes, and whatever is only in memory."""
    paths = []
    for picture in pictures:
        if not isinstance(picture, str | os.PathLike):
            raise RevocaError(
                f"{name_of(picture)}: not a file that stays, and this scheme reads its images again at every "
                "enrolment; save them, and pass paths of files"
            )
        paths.append(Path(picture).absolute())
    return paths


def refit(run: Run, subject: str, pictures: Sequence[Picture], replace: bool, allow_duplicate: bool) -> None:
    """Trains on everybody and the newcomer, with fresh codes. Until that is done the old model serves."""
    paths = lasting_paths(pictures)
    store = run.store
    with exclusive(store):
        with store.reading() as contents:
            contents.vault.admit(subject, replace)
            loaded, before, old = run.loaded(contents), contents.rows(), calibration_in(contents)
            folder, calibrated_on = contents.state["strangers"], json.loads(contents.file("strangers"))
            roster, in_force = run.roster(contents, without=subject), usable_calibration(contents)
        guard = guard_of(store, loaded, improve=True)
        vectors = loaded.system.encoder(read_good_pictures(loaded, guard.gate, pictures))
        new = Row(subject, b"", b"", remember([Sample(subject, str(path), {WHOLE: path}) for path in paths]))
        kept = [row for row in before if row.subject != subject]
        owners = learnt_from(kept)
        if twins := {owners[digest] for digest in learnt_from([new]) if digest in owners}:
            raise RefusedError(
                f"these images enrol {min(twins)!r} already, and a face has one code; revoke that name",
                DUPLICATE,
            )
        if in_force and not allow_duplicate:
            # These scores have a ceiling, so the threshold never goes past the highest impostor's.
            threshold = in_force.level(in_force.search_rate / max(len(kept), 1))
            refuse_duplicate(roster, vectors, threshold)
        rows = [row._replace(nonce=store.nonce(row.subject)) for row in (*kept, new)]
        design, tokens = loaded.system.design, [store.token(row.nonce) for row in rows]
        samples, data = installing.training_set(loaded.reader, recall(rows), tokens, store.settings["seed"])
        good = screen(guard.gate, samples, data, {})  # format 1 enrolled pictures unchecked
        if lost := without_good_pictures(samples, good):
            raise RevocaError(
                f"nothing was changed, because no picture of {some_of(lost, 5)} is good enough to train on "
                "again; revoke them, and enrol them from better pictures"
            )
        data = data.only(good)
        strangers = _same_strangers(folder, calibrated_on, loaded.reader, rows) if folder else None
        if kept and in_force:  # a run that decides must not turn into one that cannot
            require_support(*foresee(design, data.owners, strangers), in_force.far)

        log.warning("Enrolling %r retrains the network on %d subjects, with fresh codes.", subject, len(rows))
        trainer = installing.local_trainer(data.seed)
        fitted = installing.fit(design, data, rows, trainer, strangers, old.far if old else None)
        if fitted.locked_out:
            # Whoever the model in force turns away too must not block every enrolment.
            known = dataclasses.replace(data, tokens=[store.token(row.nonce) for row in kept])
            already = set(locked_out(loaded.system, known, kept, old))
            if lost := [repr(name) for name in fitted.locked_out if name not in already]:
                raise RevocaError(
                    f"nothing was changed, because the new network rejects {some_of(lost, 5)}; enrol again "
                    "with more photos, of somebody who is not enrolled yet, or train a new run with more "
                    "--epochs"
                )
        if old and fitted.calibration:
            calibration = dataclasses.replace(fitted.calibration, search_rate=old.search_rate)
            fitted = dataclasses.replace(fitted, calibration=calibration)
        guard.keep(store)
        with store.writing() as contents:
            revoked = {row.subject for row in before} - set(contents.vault.subjects())
            fitted.install(contents, without=revoked)
        write_history(store.path, fitted.history)
    if subject in revoked:
        raise RevocaError(
            f"{subject!r} was revoked while the network trained, and stays so; enrol them again"
        )


def _same_strangers(folder: str, digests: list[str], reader: Reader, rows: Sequence[Row]) -> Strangers:
    """Those who set the thresholds before, less any who have since been enrolled."""
    if Path(folder).is_dir():
        strangers = Strangers.read(
            folder, reader, learnt_from(rows), [row.subject for row in rows], set(digests)
        )
        if set(strangers.digests) <= set(digests):
            return strangers
    raise RevocaError(
        f"{folder}: the strangers who set the thresholds are missing or changed; put them back, or run "
        "`revoca calibrate RUN --strangers DIR` first"
    )
