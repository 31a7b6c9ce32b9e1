"""Templates from features, and scores against them, as in sections 2.2 and 2.4 of the FDFNet paper.

A template holds, for each unit in turn, one byte that says whether it was enrolled and then its hash.
Where only some units are missing, that would tell subjects apart. So those are marked as enrolled, and hold
the hash of a filler, which only the token reveals.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from revoca_core.crypto.streams import gaussian, stream
from revoca_core.data.samples import Layout
from revoca_core.protectors.hashing.transform import Transform
from revoca_core.protectors.units import combine, features_of, mean_features

_HASHES_AT_ONCE = 1024  # their projections then stay in the processor's cache
_NEARLY_ALL = 0.9  # of a hash's bytes. Another machine may round a few values otherwise.


class Hasher:
    """Hashes each unit's features, of `length` values."""

    def __init__(self, layout: Layout, length: int, transform: Transform) -> None:
        self.layout, self.length, self.transform, self.units = layout, length, transform, layout.units

    @cached_property
    def filler(self) -> np.ndarray:
        return gaussian(b"", "a missing unit", (1, self.length))

    def keys(self, tokens: Sequence[bytes], unit: int) -> Any:
        return self.transform.keys([stream(token, f"unit {unit}", 32) for token in tokens])

    def hash(self, features: np.ndarray, token: bytes) -> np.ndarray:
        """From (samples, units, length) to (samples, units, bytes)."""
        hashes = [self.transform.hash(features[:, u], self.keys([token], u)) for u in range(self.units)]
        return np.concatenate(hashes, axis=1)

    def combine(self, similarities: np.ndarray, axis: int) -> np.ndarray:
        return combine(similarities, axis, self.transform.chance)

    def enrol(self, vectors: np.ndarray, token: bytes) -> bytes:
        mean = mean_features(self.layout, vectors)
        if enrolled := not np.isnan(mean).all():
            mean = np.where(np.isnan(mean), self.filler, mean)
        return np.column_stack([np.full(self.units, enrolled), self.hash(mean[None], token)[0]]).tobytes()

    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> HashGallery:
        return HashGallery(self, templates, tokens)

    def compare(self, presented: bytes, stored: bytes) -> float:
        pair = self.gallery([presented, stored], ())
        similarities = np.where(pair.marked.all(axis=0), self.transform.similarity(*pair.hashes), np.nan)
        return float(self.combine(similarities[None], axis=1)[0])


class HashGallery:
    """A probe is hashed under each template's own token."""

    def __init__(self, hasher: Hasher, templates: Sequence[bytes], tokens: Sequence[bytes]) -> None:
        self.hasher, self.tokens = hasher, tokens
        shape = (len(templates), hasher.units, 1 + hasher.transform.size)
        stored = np.frombuffer(b"".join(templates), np.uint8).reshape(shape)
        self.marked, self.hashes = stored[..., 0] > 0, np.ascontiguousarray(stored[..., 1:])
        self._keys: dict[tuple[int, int], Any] = {}

    @cached_property
    def enrolled(self) -> np.ndarray:
        """(subjects, units) bool"""
        enrolled = self.marked.copy()
        for unit in range(self.hasher.units) if self.hasher.units > 1 else ():
            for subjects, keys in self.blocks(unit):
                equal = self.hasher.transform.hash(self.hasher.filler, keys)[0] == self.hashes[subjects, unit]
                enrolled[subjects, unit] &= equal.mean(axis=1) < _NEARLY_ALL
        return enrolled

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return self.hasher.combine(self.by_unit(vectors), axis=1)

    def by_unit(self, vectors: np.ndarray) -> np.ndarray:
        """(probes, units, subjects), NaN where the probe or the template lacks the unit."""
        features, transform = features_of(self.hasher.layout, vectors), self.hasher.transform
        result = np.empty((*features.shape[:2], len(self.tokens)), np.float32)
        for unit in range(self.hasher.units):
            for subjects, keys in self.blocks(unit):
                step = max(_HASHES_AT_ONCE // len(keys), 1)
                for start in range(0, len(features), step):
                    probes = slice(start, start + step)
                    hashes = transform.hash(features[probes, unit], keys)
                    result[probes, unit, subjects] = transform.similarity(hashes, self.hashes[subjects, unit])
        return self.masked(result, ~np.isnan(features[..., 0]))

    def carried_back(self) -> np.ndarray:
        """(subjects, units, length): nearly the features behind each template, or zeros."""
        features = np.empty((*self.enrolled.shape, self.hasher.length), np.float32)
        for unit in range(self.hasher.units):
            for subjects, keys in self.blocks(unit):
                features[subjects, unit] = self.hasher.transform.carry_back(self.hashes[subjects, unit], keys)
        return features * self.enrolled[..., None]

    def masked(self, similarities: np.ndarray, found: np.ndarray) -> np.ndarray:
        """NaN for each unit that is not enrolled, or not `found`, (probes, units), in the probe."""
        return np.where(found[..., None] & self.enrolled.T, similarities, np.float32(np.nan))

    def blocks(self, unit: int) -> Iterator[tuple[slice, Any]]:
        """The subjects a few at a time, with their keys for this unit."""
        transform = self.hasher.transform
        for start in range(0, len(self.tokens), transform.block):
            subjects = slice(start, start + transform.block)
            keys = self._keys.get((unit, start))
            if keys is None:
                keys = self.hasher.keys(self.tokens[subjects], unit)
                if transform.small_keys:
                    self._keys[unit, start] = keys
            yield subjects, keys
