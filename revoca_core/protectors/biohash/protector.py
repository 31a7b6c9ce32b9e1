"""BioHash behind the interface of a protector."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from revoca_core.protectors.biohash.projections import ROWS, Own, Projections, Shuffled
from revoca_core.protectors.hashing.hasher import HashGallery
from revoca_core.protectors.hashing.protector import HashProtector
from revoca_core.protectors.protector import Ask, ServingGraph
from revoca_core.protectors.units import unit_length


@dataclasses.dataclass(frozen=True, kw_only=True)
class BioHash(HashProtector):
    """`projection` is "own", as in the paper, or "shuffled". `projections.py` has both."""

    bits: int = 4096
    projection: Literal["own", "shuffled"] = "shuffled"
    rows: int = ROWS  # of a shuffled projection

    def __post_init__(self) -> None:
        self.require("bits", range(8, 8192 + 1, 8))
        self.require("rows", range(1, ROWS + 1))

    def transform(self) -> Projections:
        if self.projection == "own":
            return Own(self.length, self.bits)
        return Shuffled(self.length, self.bits, self.run_token, self.rows)

    def held_by(self, token: bytes) -> Self:
        """A shuffle would leave the features' magnitudes to whoever knows the projection behind it."""
        return dataclasses.replace(self, run_token=token, projection="own")

    def linkages(self, templates: Sequence[bytes]) -> dict[str, np.ndarray]:
        """Through a shared projection, any token gives a template's values back, in some order."""
        features = self.hasher.gallery(templates, [b""] * len(templates)).carried_back()
        magnitudes = np.sort(np.abs(unit_length(features))).reshape(len(templates), -1)
        return {**super().linkages(templates), "sorted magnitudes": magnitudes}

    def serving_graph(self) -> ServingGraph:
        from revoca_core.protectors.biohash.graph import serving_graph

        return serving_graph(self.hasher)

    def score_served(self, gallery: HashGallery, ask: Ask, present: np.ndarray) -> np.ndarray:
        regions, similarity = (
            np.arange(len(present)).reshape(self.layout.units, -1),
            self.hasher.transform.similarity,
        )
        found = present[regions].min(axis=1)
        result = np.zeros((1, len(regions), len(gallery.tokens)), np.float32)
        for unit in np.flatnonzero(found).tolist():
            for subjects, keys in gallery.blocks(unit):
                bits = ask(regions[unit], {"projection": keys[None]})["bits"][0].astype(np.uint8)
                result[0, unit, subjects] = similarity(bits, gallery.hashes[subjects, unit])
        return self.hasher.combine(gallery.masked(result, found[None]), axis=1)
