"""Sections 2.2 and 2.4: templates from features, and scores against them.

A template holds, for each unit in turn, one byte that says whether it was enrolled and then its bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from revoca_core.crypto.streams import stream
from revoca_core.data.samples import Layout
from revoca_core.protectors.biohash.fusion import combine, sum_rule
from revoca_core.protectors.biohash.projections import Projections, distance, zero_crossing
from revoca_core.protectors.protector import Ask

_HASHES_AT_ONCE = 1024  # their projections then stay in the processor's cache


class BioHasher:
    """Hashes each unit's features, of `length` values, to `bits` bits."""

    def __init__(self, layout: Layout, length: int, bits: int, projections: Projections) -> None:
        self.layout, self.length, self.bits = layout, length, bits
        self.summed, self.units = layout.summed, layout.units
        self.projections = projections

    def fuse(self, vectors: np.ndarray) -> np.ndarray:
        """From (samples, regions, length) to (samples, units, length)."""
        if self.summed == 1:
            return vectors
        return sum_rule(vectors.reshape(len(vectors), self.units, self.summed, -1))

    def mean(self, vectors: np.ndarray) -> np.ndarray:
        """Section 2.2: (units, length), the mean over the samples that have each unit, or NaN."""
        with np.errstate(invalid="ignore"):
            features = self.fuse(vectors)
            return np.nansum(features, axis=0) / np.sum(~np.isnan(features), axis=0, dtype=np.float32)

    def keys(self, tokens: Sequence[bytes], unit: int) -> np.ndarray:
        return self.projections.keys([stream(token, f"unit {unit}", 32) for token in tokens])

    def hash(self, features: np.ndarray, token: bytes) -> np.ndarray:
        """From (samples, units, length) to packed bits, (samples, units, bits / 8)."""
        projected = [
            self.projections.project(features[:, u], self.keys([token], u)) for u in range(self.units)
        ]
        return zero_crossing(np.concatenate(projected, axis=1))

    def enrol(self, vectors: np.ndarray, token: bytes) -> bytes:
        mean = self.mean(vectors)
        return np.column_stack([~np.isnan(mean[:, 0]), self.hash(mean[None], token)[0]]).tobytes()

    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> BioHashGallery:
        return BioHashGallery(self, templates, tokens)

    def compare(self, presented: bytes, stored: bytes) -> float:
        pair = self.gallery([presented, stored], ())
        return float(
            combine(np.where(pair.enrolled.all(axis=0), 1 - distance(*pair.bits), np.nan)[None], axis=1)[0]
        )


class BioHashGallery:
    """A similarity is 1 minus the distance, with the probe hashed under the template's own token."""

    def __init__(self, hasher: BioHasher, templates: Sequence[bytes], tokens: Sequence[bytes]) -> None:
        self.hasher, self.tokens = hasher, tokens
        shape = (len(templates), hasher.units, 1 + hasher.bits // 8)
        stored = np.frombuffer(b"".join(templates), np.uint8).reshape(shape)
        self.enrolled, self.bits = stored[..., 0] > 0, np.ascontiguousarray(stored[..., 1:])
        self._keys: dict[tuple[int, int], np.ndarray] = {}

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return combine(self.by_unit(vectors), axis=1)

    def by_unit(self, vectors: np.ndarray) -> np.ndarray:
        """(probes, units, subjects), NaN where the probe or the template lacks the unit."""
        features = self.hasher.fuse(vectors)
        result = np.empty((*features.shape[:2], len(self.tokens)), np.float32)
        for unit in range(self.hasher.units):
            for subjects, keys in self._blocks(unit):
                step = max(_HASHES_AT_ONCE // len(keys), 1)
                for start in range(0, len(features), step):
                    probes = slice(start, start + step)
                    bits = zero_crossing(self.hasher.projections.project(features[probes, unit], keys))
                    result[probes, unit, subjects] = 1 - distance(bits, self.bits[subjects, unit])
        return self.masked(result, ~np.isnan(features[..., 0]))

    def score_served(self, ask: Ask, present: np.ndarray) -> np.ndarray:
        regions = np.arange(len(present)).reshape(self.hasher.units, -1)
        found = present[regions].min(axis=1)
        result = np.zeros((1, len(regions), len(self.tokens)), np.float32)
        for unit in np.flatnonzero(found).tolist():
            for subjects, keys in self._blocks(unit):
                bits = ask(regions[unit], {"projection": keys[None]})["bits"][0].astype(np.uint8)
                result[0, unit, subjects] = 1 - distance(bits, self.bits[subjects, unit])
        return combine(self.masked(result, found[None]), axis=1)

    def carried_back(self) -> np.ndarray:
        """(subjects, units, length): each template's signs, sent back through its projection, or zeros."""
        features = np.empty((*self.enrolled.shape, self.hasher.length), np.float32)
        for unit in range(self.hasher.units):
            for subjects, keys in self._blocks(unit):
                signs = np.unpackbits(self.bits[subjects, unit], axis=-1) - np.float32(0.5)
                features[subjects, unit] = self.hasher.projections.carry_back(signs, keys)
        return features * self.enrolled[..., None]

    def masked(self, similarities: np.ndarray, found: np.ndarray) -> np.ndarray:
        """NaN for each unit that is not enrolled, or not `found`, (probes, units), in the probe."""
        return np.where(found[..., None] & self.enrolled.T, similarities, np.float32(np.nan))

    def _blocks(self, unit: int) -> Iterator[tuple[slice, np.ndarray]]:
        projections = self.hasher.projections
        for start in range(0, len(self.tokens), projections.block):
            subjects = slice(start, start + projections.block)
            keys = self._keys.get((unit, start))
            if keys is None:
                keys = self.hasher.keys(self.tokens[subjects], unit)
                if projections.small_keys:
                    self._keys[unit, start] = keys
            yield subjects, keys
