"""The condition "softmax", for an encoder whose vectors are the logits of the subjects that it learnt."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from revoca_core.protectors.measuring import Conditions


class WithSoftmax:
    """A protector's `Conditions`, and then the classifier's. `classes` are the subjects' outputs."""

    def __init__(self, conditions: Conditions, classes: np.ndarray) -> None:
        self._conditions, self._classes = conditions, classes
        self.deciding, self.unit = conditions.deciding, conditions.unit
        self.meanings: Mapping[str, str] = {
            **conditions.meanings,
            "softmax": "The classifier's own outputs. Rank-1 is its accuracy.",
        }

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]:
        logits = vectors[:, 0]
        logarithms = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return {**self._conditions(vectors, owners), "softmax": logarithms[:, self._classes]}
