"""The finder for pictures that are cropped already."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from revoca_core.data.samples import Layout
from revoca_core.images.reading import read_image, resize
from revoca_core.images.sources import Source
from revoca_core.storage.parts import StoredPart


@dataclass(frozen=True)
class CropFinder:
    """Takes one image for each part, and only resizes it."""

    name: ClassVar[str] = "crops"
    version: ClassVar[int] = 1

    layout: Layout
    shape: tuple[int, ...]

    @property
    def takes(self) -> tuple[str, ...]:
        return self.layout.parts

    def find(self, images: Mapping[str, Source]) -> list[np.ndarray | None]:
        height, width, *colour = self.shape
        read = {part: read_image(source, "RGB" if colour else "L") for part, source in images.items()}
        return [resize(read[part], (height, width)) if part in read else None for part in self.layout.parts]

    def stored(self) -> StoredPart:
        return StoredPart(self.name, self.version, {"layout": self.layout.as_json(), "shape": self.shape})

    @classmethod
    def restore(cls, part: StoredPart) -> CropFinder:
        return cls(Layout.from_json(part.settings["layout"]), tuple(part.settings["shape"]))
