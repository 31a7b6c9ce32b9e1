"""The parts of a pipeline that is given vectors in place of pictures. A region is a vector's own bytes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from revoca_core.data.samples import VECTOR, Layout, Samples
from revoca_core.errors import InputError
from revoca_core.images.sources import Received, Source
from revoca_core.protectors.units import unit_length
from revoca_core.storage.parts import StoredPart


@dataclass(frozen=True)
class VectorFinder:
    """Takes what `vector_list` or a vector set has received."""

    name, version, takes, layout = "vectors", 1, (VECTOR,), Layout()

    length: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (4 * self.length,)

    def find(self, images: Mapping[str, Source]) -> list[np.ndarray | None]:
        given = cast(Received, images[VECTOR])
        if len(vector := np.ascontiguousarray(given.content, np.float32)) != self.length:
            raise InputError(f"{given.name}: has {len(vector):,} values, and the run takes {self.length:,}")
        return [vector.view(np.uint8)]

    def stored(self) -> StoredPart:
        return StoredPart(self.name, self.version, {"length": self.length})

    @classmethod
    def restore(cls, part: StoredPart) -> VectorFinder:
        return cls(**part.settings)


@dataclass(frozen=True)
class VectorEncoder:
    """With a `common` part, each vector is made of length 1 and loses that part."""

    name, version, classifies = "as_given", 1, False

    length: int
    common: np.ndarray | None = None

    def encode(self, regions: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(regions).view(np.float32)
        return vectors if self.common is None else unit_length(vectors) - self.common

    def stored(self) -> StoredPart:
        arrays = {} if self.common is None else {"common": self.common}
        return StoredPart(self.name, self.version, {"length": self.length}, arrays)

    @classmethod
    def restore(cls, part: StoredPart) -> VectorEncoder:
        return cls(part.settings["length"], part.arrays.get("common"))


class NoGate:
    """A vector does not show how good its picture was."""

    def objections(self, samples: Samples, owners: np.ndarray, vectors: np.ndarray) -> dict[int, str]:
        return {}

    def dump(self) -> bytes:
        return b""

    @classmethod
    def load(cls, data: bytes) -> NoGate:
        return cls()
