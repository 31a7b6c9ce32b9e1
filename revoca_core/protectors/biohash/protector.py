"""BioHash behind the interface of a protector."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from revoca_core.errors import InputError
from revoca_core.protectors.biohash.hashing import BioHasher, BioHashGallery
from revoca_core.protectors.biohash.projections import ROWS, Own, Shuffled
from revoca_core.protectors.biohash.sketches import BioHashSketcher
from revoca_core.protectors.protector import Ask, Conditions, Encode, Enrolled, Leak, Protector, ServingGraph

_BIT_LENGTHS = range(8, 8192 + 1, 8)


@dataclasses.dataclass(frozen=True, kw_only=True)
class BioHash(Protector):
    """`projection` is "own", as in the paper, or "shuffled". `projections.py` has both."""

    bits: int
    projection: str = "shuffled"
    rows: int = ROWS  # of a shuffled projection

    @cached_property
    def hasher(self) -> BioHasher:
        own = self.projection == "own"
        projections = (
            Own(self.length, self.bits)
            if own
            else Shuffled(self.length, self.bits, self.run_token, self.rows)
        )
        return BioHasher(self.layout, self.length, self.bits, projections)

    def enrol(self, vectors: np.ndarray, token: bytes) -> bytes:
        return self.hasher.enrol(vectors, token)

    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> BioHashGallery:
        return self.hasher.gallery(templates, tokens)

    def compare(self, presented: bytes, stored: bytes) -> float:
        return self.hasher.compare(presented, stored)

    def sketcher(self) -> BioHashSketcher:
        return BioHashSketcher(self.hasher)

    def conditions(self, enrolled: Enrolled, bits: Sequence[int]) -> Conditions:
        from revoca_core.protectors.biohash.conditions import TokenConditions

        for length in bits:
            if length not in _BIT_LENGTHS:
                raise InputError(f"bits must be a multiple of 8, up to {_BIT_LENGTHS[-1]}; got {length!r}")
        other_lengths = [dataclasses.replace(self, bits=length).hasher for length in bits]
        each_part = dataclasses.replace(self, layout=dataclasses.replace(self.layout, summed=1))
        return TokenConditions(
            self.hasher, enrolled, other_lengths, each_part.hasher if self.layout.summed > 1 else None
        )

    def attack(self, enrolled: Enrolled, encode: Encode, photos: np.ndarray) -> Leak:
        from revoca_core.protectors.biohash.attack import recovered_features

        return recovered_features(self.hasher, enrolled)

    def serving_graph(self) -> ServingGraph:
        from revoca_core.protectors.biohash.graph import serving_graph

        return serving_graph(self.hasher)

    def score_served(self, gallery: BioHashGallery, ask: Ask, present: np.ndarray) -> np.ndarray:
        return gallery.score_served(ask, present)
