"""Enrolment in a scheme that needs no training for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from revoca.admission import read_good_pictures, refuse_duplicate, refuse_mixed
from revoca.guard import guard_of
from revoca.loaded import Loaded
from revoca.picture_forms import Picture
from revoca.run import Run, usable_calibration
from revoca_core import forks
from revoca_core.store import Contents, Row


@forks.postponed()
def enrol(
    run: Run, loaded: Loaded, subject: str, pictures: Sequence[Picture], replace: bool, allow_duplicate: bool
) -> None:
    store, system = run.store, loaded.system
    guard = guard_of(store, loaded)
    vectors = system.encoder(read_good_pictures(loaded, guard.gate, pictures))
    levels = guard.levels
    assert levels
    with store.reading() as contents:
        agreement = partial(levels.for_agreement, usable_calibration(contents))
    refuse_mixed(system, vectors, pictures, agreement)
    nonce = store.nonce(subject)
    template = system.protector.enrol(vectors, store.token(nonce))

    def check(contents: Contents) -> None:
        contents.vault.admit(subject, replace)
        if not allow_duplicate:
            roster = run.roster(contents, without=subject)
            threshold = levels.for_duplicates(usable_calibration(contents), len(roster.subjects))
            refuse_duplicate(roster, vectors, threshold)

    if not guard.stored:  # a refusal leaves a run in the format that it has
        with store.reading() as contents:
            check(contents)
    guard.keep(store)
    # The search and the write share a transaction, so of two parallel enrolments the second sees the first.
    with store.writing() as contents:
        check(contents)
        contents.put([Row(subject, nonce, template)])
