"""Index-of-Max hashing with Gaussian random projections (IoM-GRP).

Jin, Hwang, Lai, Kim and Teoh, "Ranking-based locality sensitive hashing-enabled cancelable biometrics:
Index-of-Max hashing", IEEE TIFS 13(2), 2018.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from revoca_core.crypto.streams import gaussian
from revoca_core.protectors.hashing.protector import HashProtector
from revoca_core.protectors.hashing.transform import Transform, remembered


class GaussianRanking(Transform):
    """A key is m matrices of q Gaussian vectors, as (m·q, length). A hash is m indices, a byte to each."""

    def __init__(self, length: int, matrices: int, choices: int) -> None:
        self.size, self.chance, self._choices = matrices, 1 / choices, choices
        shape = (matrices * choices, length)
        self._key = remembered(lambda token: gaussian(token, "iom", shape), shape[0] * length)

    def keys(self, tokens: Sequence[bytes]) -> list[np.ndarray]:
        return [self._key(token) for token in tokens]

    def hash(self, features: np.ndarray, keys: Sequence[np.ndarray]) -> np.ndarray:
        """For each matrix, which of its vectors has the largest product with the features."""
        shape = (len(features), self.size, self._choices)
        return np.stack([(features @ key.T).reshape(shape).argmax(axis=2) for key in keys], 1).astype(
            np.uint8
        )

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The share of the indices that collide."""
        return np.asarray(np.mean(first == second, axis=-1, dtype=np.float32))

    def carry_back(self, hashes: np.ndarray, keys: Sequence[np.ndarray]) -> np.ndarray:
        """A vector that has won leans towards the features, and one that has lost leans away."""
        votes = _one_hot(hashes, self._choices) - np.float32(self.chance)
        return np.stack([own @ key for own, key in zip(votes, keys, strict=True)])


@dataclass(frozen=True, kw_only=True)
class IndexOfMax(HashProtector):
    matrices: int = 300  # the paper's m
    choices: int = 16  # the paper's q

    def __post_init__(self) -> None:
        self.require("matrices", range(1, 4096 + 1))
        self.require("choices", range(2, 256 + 1))

    def transform(self) -> GaussianRanking:
        return GaussianRanking(self.length, self.matrices, self.choices)

    def linkages(self, templates: Sequence[bytes]) -> dict[str, np.ndarray]:
        indices = self.hasher.gallery(templates, ()).hashes.reshape(len(templates), -1)
        return {**super().linkages(templates), "equal indices": _one_hot(indices, self.choices)}


def _one_hot(indices: np.ndarray, choices: int) -> np.ndarray:
    return (indices[..., None] == np.arange(choices)).reshape(len(indices), -1)
