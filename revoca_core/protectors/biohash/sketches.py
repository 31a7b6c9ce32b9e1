"""Whoever has a template's token can carry its bits back to nearly the features that made it.

A search does so once for each template, in memory.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from revoca_core.protectors.biohash.hashing import BioHasher

_FEWEST_CHECKED = 16
_BITS_CHECKED = 65_536  # a shorter hash follows the features less closely, so more of them are checked


class BioHashSketcher:
    """A `Sketcher`. The product of two sketches is the sum of the units' cosines."""

    def __init__(self, hasher: BioHasher) -> None:
        self._hasher, self.length = hasher, hasher.units * hasher.length
        self.shortlist = max(_BITS_CHECKED // hasher.bits, _FEWEST_CHECKED)

    def of_templates(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> np.ndarray:
        return unit_length(self._hasher.gallery(templates, tokens).carried_back()).reshape(-1, self.length)

    def of_probes(self, vectors: np.ndarray) -> np.ndarray:
        return unit_length(np.nan_to_num(self._hasher.fuse(vectors))).reshape(-1, self.length)


def unit_length(features: np.ndarray) -> np.ndarray:
    return features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)
