"""Whoever has a template's token can carry its hash back to nearly the features that made it.

A search does so once for each template, in memory.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from revoca_core.protectors.hashing.hasher import Hasher
from revoca_core.protectors.units import features_of, unit_length


class HashSketcher:
    """A `Sketcher`. The product of two sketches is the sum of the units' cosines."""

    def __init__(self, hasher: Hasher) -> None:
        self._hasher, self.length = hasher, hasher.units * hasher.length
        self.shortlist = hasher.transform.shortlist

    def of_templates(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> np.ndarray:
        return unit_length(self._hasher.gallery(templates, tokens).carried_back()).reshape(-1, self.length)

    def of_probes(self, vectors: np.ndarray) -> np.ndarray:
        return unit_length(np.nan_to_num(features_of(self._hasher.layout, vectors))).reshape(-1, self.length)
