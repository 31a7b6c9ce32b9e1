"""The parts of a pipeline that is given vectors in place of pictures. A region is a vector's own bytes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self, cast

import numpy as np

from revoca_core.data.samples import VECTOR, Layout, Samples
from revoca_core.errors import InputError
from revoca_core.images.sources import Received, Source
from revoca_core.storage.parts import StoredPart


@dataclass(frozen=True)
class _OfOneLength:
    name: ClassVar[str]
    version: ClassVar[int] = 1

    length: int

    def stored(self) -> StoredPart:
        return StoredPart(self.name, self.version, {"length": self.length})

    @classmethod
    def restore(cls, part: StoredPart) -> Self:
        return cls(**part.settings)


class VectorFinder(_OfOneLength):
    """Takes what `vector_list` or a vector set has received."""

    name, takes, layout = "vectors", (VECTOR,), Layout()

    @property
    def shape(self) -> tuple[int, ...]:
        return (4 * self.length,)

    def find(self, images: Mapping[str, Source]) -> list[np.ndarray | None]:
        given = cast(Received, images[VECTOR])
        if len(vector := np.ascontiguousarray(given.content, np.float32)) != self.length:
            raise InputError(f"{given.name}: has {len(vector):,} values, and the run takes {self.length:,}")
        return [vector.view(np.uint8)]


class VectorEncoder(_OfOneLength):
    name, classifies = "as_given", False

    def encode(self, regions: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(regions).view(np.float32)


class NoGate:
    """A vector does not show how good its picture was."""

    def objections(self, samples: Samples, owners: np.ndarray, vectors: np.ndarray) -> dict[int, str]:
        return {}

    def dump(self) -> bytes:
        return b""

    @classmethod
    def load(cls, data: bytes) -> NoGate:
        return cls()
