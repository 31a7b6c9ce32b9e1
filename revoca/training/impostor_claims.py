"""Whom the people that a network never saw claim to be, when thresholds are set by their scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from revoca.pipeline.pipeline import Pipeline
from revoca_core.data.samples import Samples
from revoca_core.protectors.protector import NO_VECTORS


class ImpostorClaims(Protocol):
    def a_photo(self, enrolled: int, unseen: int) -> int:
        """How many claims each photo makes, with so many people of each kind."""

    def scores(
        self, pipeline: Pipeline, tokens: Sequence[bytes], unseen: Samples, owners: np.ndarray
    ) -> np.ndarray:
        """The scores of all those claims. `tokens` are the enrolled subjects'."""


class OnEachOther:
    """For an encoder that serves anybody. This is the harder case, and that of everybody who enrols later."""

    def a_photo(self, enrolled: int, unseen: int) -> int:
        return unseen - 1

    def scores(
        self, pipeline: Pipeline, tokens: Sequence[bytes], unseen: Samples, owners: np.ndarray
    ) -> np.ndarray:
        scores = pipeline.scores(unseen, pipeline.calibration_gallery(unseen, owners))
        return scores[owners[:, None] != np.arange(scores.shape[1])]


class OnTheEnrolled:
    """For an encoder that knows only the subjects whom it has learnt."""

    def a_photo(self, enrolled: int, unseen: int) -> int:
        return enrolled

    def scores(
        self, pipeline: Pipeline, tokens: Sequence[bytes], unseen: Samples, owners: np.ndarray
    ) -> np.ndarray:
        templates = [pipeline.protector.enrol(NO_VECTORS, token) for token in tokens]
        return pipeline.scores(unseen, pipeline.protector.gallery(templates, tokens)).ravel()
