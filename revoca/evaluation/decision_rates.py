"""Counts what `verify` would decide about an evaluation's probes, at the threshold in force."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from revoca.evaluation.trial import Trial
from revoca_core.protectors.measuring import Conditions, Enrolled


class DecisionRates:
    """The conditions follow the papers, where every sample enrols and every probe is scored.

    `verify` differs in two ways: it rejects probes that fail the texture test, and its templates lack the
    samples that the quality gate refused. A subject who is left without a template is never accepted.
    """

    def __init__(self, trial: Trial, conditions: Conditions, threshold: float) -> None:
        self._conditions, self._threshold = conditions, threshold
        self._unenrolled = [place for place, vectors in trial.screened.items() if not len(vectors)]
        self._remade = [place for place in trial.screened if place not in self._unenrolled]
        tokens = [trial.enrolled.tokens[place] for place in self._remade]
        remade = Enrolled([trial.screened[place] for place in self._remade], tokens)
        self._gallery = trial.pipeline.protector.trial_gallery(remade)
        self._genuine, self._impostor = np.zeros(2, np.int64), np.zeros(2, np.int64)  # accepted, and all

    def add(
        self, familiar: np.ndarray, vectors: np.ndarray, scores: Mapping[str, np.ndarray], owners: np.ndarray
    ) -> None:
        """`scores` are the conditions' for these probes. A stranger's owner is -1."""
        deciding = scores[self._conditions.deciding] / np.float32(self._conditions.unit)
        if self._remade:
            deciding[:, self._remade] = self._gallery.score(vectors)
        accepted = (deciding >= self._threshold) & familiar[:, None]
        accepted[:, self._unenrolled] = False
        own = owners[:, None] == np.arange(accepted.shape[1])
        self._genuine += accepted[own].sum(), own.sum()
        self._impostor += accepted[~own].sum(), (~own).sum()

    @property
    def far(self) -> float:
        return float(self._impostor[0] / self._impostor[1])

    @property
    def figures(self) -> dict[str, float]:
        """The entry `in_force` of metrics.json."""
        return {
            "threshold": self._threshold,
            "frr": float(1 - self._genuine[0] / self._genuine[1]),
            "far": self.far,
        }
