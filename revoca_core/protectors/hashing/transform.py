"""The interface of a keyed hash that keeps similar features similar."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

FEWEST_CHECKED = 16
_BYTES_CHECKED = 8192
_CACHED_BYTES = 400_000_000


class Transform(ABC):
    """A key is what a token comes to, such as a projection. A hash is `size` bytes."""

    size: int
    chance = 0.5  # the similarity of unrelated hashes
    block = 8  # how many keys may be made and used at once
    small_keys = False  # whether a whole vault's keys may be kept

    @property
    def shortlist(self) -> int:
        """How many templates a search scores exactly. A short hash follows the features less closely."""
        return max(_BYTES_CHECKED // self.size, FEWEST_CHECKED)

    @abstractmethod
    def keys(self, tokens: Sequence[bytes]) -> Any: ...

    @abstractmethod
    def hash(self, features: np.ndarray, keys: Any) -> np.ndarray:
        """From (probes, length) to (probes, keys, size) uint8."""

    @abstractmethod
    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """From 0 to 1, over the last axis of two arrays of hashes."""

    @abstractmethod
    def carry_back(self, hashes: np.ndarray, keys: Any) -> np.ndarray:
        """From a hash for each key to features that point nearly as those behind it did, (keys, length)."""


def remembered(key_of: Callable[[bytes], Any], values: int) -> Callable[[bytes], Any]:
    """Keeps the last few hundred megabytes of keys, each of so many float32 `values`."""
    return functools.lru_cache(_CACHED_BYTES // (4 * values))(key_of)


def gram_schmidt(vectors: np.ndarray) -> np.ndarray:
    """The rows made orthonormal in order. QR with a positive diagonal is that process, but stable."""
    basis, triangle = np.linalg.qr(vectors.T)
    return (basis * np.sign(np.diagonal(triangle))).T
