"""The two scenarios of section 3.3, and the score that `verify` uses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from dse_tf.hashing.codes import HashGallery, code_of, template_of

MEANINGS = {
    "scenario2": "How many crops hash to the stored template. Only hashes are stored.",
    "scenario1": "The negative mean distance from the crops' outputs to the unhashed code.",
    "weighted": "Scenario 2 with each matching crop weighted by its confidence. This is what verify does.",
}


def mean_distances(logits: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Section 3.3.1. From (probes, crops, bits) and (subjects, bits) to (probes, subjects)."""
    distances = np.empty((len(logits), len(codes)), np.float32)
    signs = codes.T - 0.5
    for probe, crops in enumerate(logits):
        # Outputs and codes are both centred on 0.5. Genuine distances are tiny, hence float64.
        outputs = np.tanh(crops / 2).astype(np.float64) / 2
        squares = np.einsum("ij,ij->i", outputs, outputs)[:, None] - 2 * (outputs @ signs) + len(signs) / 4
        distances[probe] = np.sqrt(np.maximum(squares, 0)).mean(axis=0)
    return distances


class Scenarios:
    """Scores probes against the codes of `tokens` in every condition."""

    meanings: Mapping[str, str] = MEANINGS

    def __init__(self, tokens: Sequence[bytes], bits: int, crops: int, weighted: bool) -> None:
        self._weighted = weighted
        self.deciding, self.unit = ("weighted", 1) if weighted else ("scenario2", crops)
        self._codes = np.stack([code_of(token, bits) for token in tokens])
        self._gallery = HashGallery([template_of(token, bits) for token in tokens])

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]:
        matches = self._gallery.matches(vectors)
        scores = {
            "scenario2": self._gallery.count(matches),
            "scenario1": -mean_distances(vectors[:, 0, :, :-1], self._codes),
        }
        if self._weighted:
            scores["weighted"] = self._gallery.mean_confidence(matches, vectors[:, 0, :, -1])
        return scores
