"""Who enrols in a measurement, and from what. That depends on whether the encoder serves anybody."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from revoca.admission.guard import Guard
from revoca.pipeline.pipeline import Pipeline, by_owner
from revoca.pipeline.reading import require_same_parts
from revoca.pipeline.schemes import VECTORS
from revoca.pipeline.splitting import Data, split_for
from revoca.runs.open_run import OpenRun
from revoca_core.data.splits import Split, owners_of
from revoca_core.errors import InputError, UnsupportedError
from revoca_core.protectors.protector import NO_VECTORS
from revoca_core.vectors.reading import with_vectors
from revoca_core.wording import call, option

log = logging.getLogger("revoca")


class RunAsStored(NamedTuple):
    """`refused` holds the keys of the samples of `trained` that the quality gate turned away."""

    run: OpenRun
    pipeline: Pipeline
    guard: Guard | None
    trained: Split
    enrolled: Collection[str]
    refused: Collection[str]


class TrialEnrolment(NamedTuple):
    """`own` says whether `split` is the run's own data. `vectors` has an entry for each of its subjects.

    `screened` holds, by a subject's place, what is left of those where the quality gate refused some.
    """

    split: Split
    own: bool
    vectors: list[np.ndarray]
    screened: dict[int, np.ndarray]
    refused: int  # samples


def _open_set(stored: RunAsStored, data: Data | None) -> TrialEnrolment:
    """Any people can be measured. The gate changes no protocol, so those whom it turned away are too."""
    if data is None and stored.run.kind == VECTORS:
        stored = stored._replace(trained=with_vectors(stored.trained, f"give them as {option('data')}"))
    pipeline, trained = stored.pipeline, stored.trained
    served = {sample.subject for sample in trained.enrolment if sample.key not in stored.refused}
    unserved = set(trained.dataset.subjects) - served
    if data is None:  # their pictures may have been deleted, as a revoked subject's may
        unserved -= {sample.subject for sample in trained.of_subjects(unserved).changed()}
    members = {*stored.enrolled, *unserved}
    split, same, added = _compared_with_training(stored, data, members)
    if own := same and not added:
        split = split.remaining(members)
    samples, (_, owners) = pipeline.read([s.picture for s in split.enrolment]), owners_of(split.enrolment)
    vectors = by_owner(encoded := pipeline.vectors(samples), owners)
    passed = np.array([not own or sample.key not in stored.refused for sample in split.enrolment])
    if stored.guard and not own:
        passed = samples.usable.copy()
        passed[list(stored.guard.gate.objections(samples, owners, encoded))] = False
    screened = {
        place: vectors[place][passed[owners == place]] for place in np.unique(owners[~passed]).tolist()
    }
    return TrialEnrolment(split, own, vectors, screened, len(stored.refused) if own else int(np.sum(~passed)))


def _closed_set(stored: RunAsStored, data: Data | None) -> TrialEnrolment:
    """Only the subjects whose codes the network has learnt can be measured."""
    run = stored.run
    split, same, added = _compared_with_training(stored, data, stored.enrolled)
    if not same:
        raise UnsupportedError(
            f"{data}: not the data that {run.vault.location} was trained on, and {run.kind} knows only its "
            f"own subjects; give other people as {option('strangers')}"
        )
    if added:
        log.warning("%s: leaving out %d subjects whom %s has not learnt", data, len(added), run.kind)
    split = split.remaining(stored.enrolled)
    if not set(subjects := split.dataset.subjects) <= set(stored.enrolled):
        raise UnsupportedError(
            f"{run.vault.location}: fewer than two of the subjects it was trained on are still enrolled"
        )
    return TrialEnrolment(split, True, [NO_VECTORS] * len(subjects), {}, len(stored.refused))


# By `Scheme.enrolment`.
TRIAL_ENROLMENTS: dict[str, Callable[[RunAsStored, Data | None], TrialEnrolment]] = {
    "direct": _open_set,
    "retraining": _closed_set,
}


def _compared_with_training(
    stored: RunAsStored, data: Data | None, members: Collection[str]
) -> tuple[Split, bool, set[str]]:
    """The split to measure, whether it has the files that the `members` were trained on, and who is new."""
    run, trained = stored.run, stored.trained
    if data is None and not trained.digests:
        raise InputError(
            f"{run.vault.location}: has no photos to be measured on; give {option('data')} with a folder of "
            "subjects"
        )
    if data is None:
        remedy = f"give {option('data')} or {call('relocate', folders='DIR')} the place that it has moved to"
        split = trained.remaining(members).checked(
            f"give it as {option('data')}" if run.kind == VECTORS else remedy
        )
    else:
        split = split_for(run.scheme, data, run.settings, run.settings["seed"])
        require_same_parts(stored.pipeline.finder, split.dataset)
    same = split.remaining(members).contents() == trained.remaining(members).contents()
    return split, same, set(split.dataset.subjects) - set(trained.dataset.subjects)
