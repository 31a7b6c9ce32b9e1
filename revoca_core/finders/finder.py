"""The interface of a finder."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from revoca_core.data.samples import Layout
from revoca_core.images.sources import Source
from revoca_core.storage.parts import StoredPart

NOTHING_FOUND = "nothing_found"
SEVERAL_FOUND = "several_found"


class Finder(Protocol):
    """Cuts a picture into the regions of its `layout`."""

    @property
    def layout(self) -> Layout: ...

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a region: (height, width) for grey, and (height, width, 3) for colour."""

    @property
    def takes(self) -> tuple[str, ...]:
        """The names of the images that a picture is given as."""

    def find(self, images: Mapping[str, Source]) -> list[np.ndarray | None]:
        """Each region in turn as uint8, or None where it is missing.

        Raises:
            RefusedError: with the reason NOTHING_FOUND or SEVERAL_FOUND.
        """

    def stored(self) -> StoredPart: ...
