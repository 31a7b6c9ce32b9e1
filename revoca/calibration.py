"""Gathers the impostor scores that thresholds are set by, from people whom the network never saw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from revoca.strangers import Strangers
from revoca.system import Design, System
from revoca_core.likeness import Likeness
from revoca_core.samples import Samples
from revoca_core.scheme import TrainingSet
from revoca_core.thresholds import Calibration, shortfall

if TYPE_CHECKING:
    from revoca_core.training import Trainer


_MOST_NETWORKS = 2  # so that calibration takes at most twice as long as training
# With this many scores in all, and for each subject that a search covers, no further network is trained.
_AMPLE_SCORES = 100_000
_AMPLE_A_SUBJECT = 300


def foresee(design: Design, owners: np.ndarray, strangers: Strangers | None) -> tuple[int, int]:
    """How many people and scores calibration will have, for subjects with these samples."""
    enrolled = int(owners.max()) + 1
    if strangers:
        people = strangers.people
        return people, len(strangers.owners) * (enrolled if design.scheme.retrains else people - 1)
    folds = _folds(design, owners)
    return sum(len(held) for held, _ in folds), sum(scores for _, scores in folds)


def calibrate_on_strangers(system: System, tokens: Sequence[bytes], strangers: Strangers) -> Calibration:
    """`tokens` are those of the enrolled subjects. The strangers must be `familiar_to` the system."""
    scores = _impostor_scores(system, tokens, strangers.samples, strangers.owners)
    return Calibration.of(scores, strangers.people, "strangers")


def calibrate_by_folds(design: Design, data: TrainingSet, trainer: Trainer, far: float) -> Calibration:
    """Trains further networks, each without some of the subjects, who are then its strangers.

    Where the data cannot support `far`, nothing is trained, and the result says what is missing.
    """
    people, count = foresee(design, data.owners, None)
    if shortfall(people, count, far):
        return Calibration("held-out subjects", people, count, [], [])
    gathered = []
    for number, (held, _) in enumerate(_folds(design, data.owners), 1):
        out = np.isin(data.owners, held)
        rest = data.only(~out)
        likeness = Likeness.fit(rest.samples, rest.owners)
        shadow = System.fit(design, rest, likeness, trainer, f"calibration-{number}")
        gathered.append(_impostor_scores(shadow, rest.tokens, data.samples[out], data.owners[out] - held[0]))
    # A network that learns its subjects takes a stranger for one of them, however many they are. So the
    # claims on subjects that a smaller network lacks count as rejected.
    scores = np.concatenate(gathered)
    return Calibration.of(np.pad(scores, (0, count - len(scores))), people, "held-out subjects")


def _folds(design: Design, owners: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """The subjects that each further network goes without, and how many claims they stand for.

    Neighbours in the list stay together, as they are often fingers of one person.
    """
    photos = np.bincount(owners)
    folds: list[tuple[np.ndarray, int]] = []
    for held in np.array_split(np.arange(len(photos)), min(design.recipe.folds, len(photos)))[
        :_MOST_NETWORKS
    ]:
        claims = len(photos) if design.scheme.retrains else len(held) - 1
        folds.append((held, int(photos[held].sum()) * claims))
        if sum(scores for _, scores in folds) >= max(_AMPLE_SCORES, _AMPLE_A_SUBJECT * len(photos)):
            break
    return folds


def _impostor_scores(
    system: System, tokens: Sequence[bytes], unseen: Samples, owners: np.ndarray
) -> np.ndarray:
    """The unseen people's claims. Where a scheme enrols without training, they claim to be each other.

    That is the harder case, and the one of everybody who is enrolled later.
    """
    if system.design.scheme.retrains:
        templates = [system.protector.enrol(None, token) for token in tokens]
        return system.scores(unseen, system.protector.gallery(templates, tokens)).ravel()
    scores = system.scores(unseen, system.trial_gallery(unseen, owners))
    return scores[owners[:, None] != np.arange(scores.shape[1])]
