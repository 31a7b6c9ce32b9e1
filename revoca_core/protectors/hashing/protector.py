"""A keyed hash behind the interface of a protector."""

from __future__ import annotations

import dataclasses
import time
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from revoca_core.protectors.hashing.conditions import TokenConditions
from revoca_core.protectors.hashing.hasher import Hasher, HashGallery
from revoca_core.protectors.hashing.sketches import HashSketcher
from revoca_core.protectors.hashing.transform import Transform
from revoca_core.protectors.measuring import Conditions, Enrolled, Recovery, Theft
from revoca_core.protectors.protector import Protector
from revoca_core.protectors.units import vectors_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class HashProtector(Protector):
    """A subclass brings its settings and its `transform`."""

    follows_cosine = True

    @abstractmethod
    def transform(self) -> Transform: ...

    @cached_property
    def hasher(self) -> Hasher:
        return Hasher(self.layout, self.length, self.transform())

    def enrol(self, vectors: np.ndarray, token: bytes) -> bytes:
        return self.hasher.enrol(vectors, token)

    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> HashGallery:
        return self.hasher.gallery(templates, tokens)

    def compare(self, presented: bytes, stored: bytes) -> float:
        return self.hasher.compare(presented, stored)

    def sketcher(self) -> HashSketcher:
        return HashSketcher(self.hasher)

    def conditions(self, enrolled: Enrolled, bits: Sequence[int]) -> Conditions:
        other_lengths = {length: other.hasher for length, other in self.with_lengths(bits).items()}
        each_part = dataclasses.replace(self, layout=dataclasses.replace(self.layout, summed=1))
        return TokenConditions(
            self.hasher, enrolled, other_lengths, each_part.hasher if self.layout.summed > 1 else None
        )

    def inversions(self, theft: Theft) -> list[Recovery]:
        begun = time.perf_counter()
        features = self.hasher.gallery(theft.templates, theft.tokens).carried_back()
        seconds = (time.perf_counter() - begun) / len(features)
        return [Recovery("carrying the hash back", vectors_of(self.layout, features), seconds)]
