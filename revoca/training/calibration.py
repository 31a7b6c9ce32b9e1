"""Gathers the impostor scores that thresholds are set by, from people whom the network never saw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from revoca.admission.subjects_as_strangers import as_for_newcomers, under_another_name
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.strangers import Strangers
from revoca.training.impostor_claims import ImpostorClaims
from revoca.training.plan import TrainingPlan
from revoca_core.data.training_set import TrainingSet
from revoca_core.metrics.thresholds import Calibration, shortfall
from revoca_core.quality.texture import TextureGate

if TYPE_CHECKING:
    from revoca_core.nn.trainer import Trainer


_MOST_NETWORKS = 2  # so that calibration takes at most twice as long as training
# With this many scores in all, and for each subject that a search covers, no further network is trained.
_AMPLE_SCORES = 100_000
_AMPLE_A_SUBJECT = 300
_MOST_SUBJECTS = 500  # that a frozen network is calibrated on


def expected_impostor_counts(
    plan: TrainingPlan, claims: ImpostorClaims, owners: np.ndarray, strangers: Strangers | None
) -> tuple[int, int]:
    """How many people and scores calibration will have, for subjects with these samples."""
    if strangers:
        return strangers.people, len(strangers.owners) * claims.a_photo(
            int(owners.max()) + 1, strangers.people
        )
    if not plan.recipe.learns:
        people = min(int(owners.max()) + 1, _MOST_SUBJECTS)
        return people, int(np.sum(owners < people)) * claims.a_photo(people, people)
    folds = _folds(plan, claims, owners)
    return sum(len(held) for held, _ in folds), sum(scores for _, scores in folds)


def calibrate_on_strangers(
    pipeline: Pipeline, claims: ImpostorClaims, tokens: Sequence[bytes], strangers: Strangers
) -> Calibration:
    """`tokens` are those of the enrolled subjects. The strangers must be `only_familiar` ones."""
    scores = claims.scores(pipeline, tokens, strangers.samples, strangers.owners)
    return Calibration.of(scores, strangers.people, "strangers")


def calibrate_on_subjects(pipeline: Pipeline, claims: ImpostorClaims, data: TrainingSet) -> Calibration:
    """For a frozen network, to which the subjects themselves are strangers."""
    some = data.only(data.owners < _MOST_SUBJECTS)
    some = some.only(~under_another_name(pipeline.vectors(some.samples), some.owners))
    scores = claims.scores(
        as_for_newcomers(pipeline, some.samples, some.owners), some.tokens, some.samples, some.owners
    )
    return Calibration.of(scores, len(some.tokens), "enrolled subjects")


def calibrate_by_folds(
    plan: TrainingPlan, claims: ImpostorClaims, data: TrainingSet, trainer: Trainer, far: float
) -> Calibration:
    """Trains further networks, each without some of the subjects, who are then its strangers.

    Where the data cannot support `far`, nothing is trained, and the result says what is missing.
    """
    people, count = expected_impostor_counts(plan, claims, data.owners, None)
    if shortfall(people, count, far):
        return Calibration("held-out subjects", people, count, [], [])
    gathered = []
    for number, (held, _) in enumerate(_folds(plan, claims, data.owners), 1):
        out = np.isin(data.owners, held)
        rest = data.only(~out)
        texture = TextureGate.fit(rest.samples, rest.owners)
        shadow, _ = plan.train(rest, texture, trainer, f"calibration-{number}")
        gathered.append(claims.scores(shadow, rest.tokens, data.samples[out], data.owners[out] - held[0]))
    # A network that learns its subjects takes a stranger for one of them, however many they are. So the
    # claims on subjects that a smaller network lacks count as rejected.
    scores = np.concatenate(gathered)
    return Calibration.of(np.pad(scores, (0, count - len(scores))), people, "held-out subjects")


def _folds(plan: TrainingPlan, claims: ImpostorClaims, owners: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """The subjects that each further network goes without, and how many claims they stand for.

    Neighbours in the list stay together, as they are often fingers of one person.
    """
    photos = np.bincount(owners)
    folds: list[tuple[np.ndarray, int]] = []
    groups = np.array_split(np.arange(len(photos)), min(plan.recipe.folds, len(photos)))
    for held in groups[:_MOST_NETWORKS]:
        folds.append((held, int(photos[held].sum()) * claims.a_photo(len(photos), len(held))))
        if sum(scores for _, scores in folds) >= max(_AMPLE_SCORES, _AMPLE_A_SUBJECT * len(photos)):
            break
    return folds
