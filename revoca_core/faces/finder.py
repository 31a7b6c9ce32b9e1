"""The finder for ordinary photos of faces."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from PIL import Image

from revoca_core.data.samples import WHOLE, Layout
from revoca_core.errors import RefusedError
from revoca_core.faces.alignment import LANDMARKS, aligned, exact_landmarks
from revoca_core.faces.detector import FaceDetector, Faces
from revoca_core.finders.finder import NOTHING_FOUND, SEVERAL_FOUND
from revoca_core.images.reading import read_image
from revoca_core.images.sources import Source
from revoca_core.paths import Place
from revoca_core.storage.arrays import bytes_array
from revoca_core.storage.parts import StoredPart

_CHIN = 0.35j  # stays in its place under a zoom

_CENTRALITY = 2  # a face in the middle counts as 1.65 times as large as one at the middle of an edge
_CLEARLY_MAIN = 1.3  # times the next face's prominence
_CLOSE_UP = 128  # the side of the picture in which the landmarks are found again
_LEVEL_WITHIN, _SETTLED_WITHIN = 8, 3  # degrees
_MOST_CLOSE_UPS = 5
_CLOSE_UP_ZOOM = 0.75
_LEAST_CONFIDENCE = 0.8  # of the surest face


@dataclass(frozen=True)
class FaceFinder:
    """Cuts out the main face, upright and with its eyes, nose and mouth at fixed places.

    A `zoom` above 1 cuts it more closely. With `centre_face` it takes the face nearest to the middle, however
    unsure, as benchmarks of pairs ask. No run decides so.
    """

    name: ClassVar[str] = "faces"
    version: ClassVar[int] = 1
    takes: ClassVar[tuple[str, ...]] = (WHOLE,)
    layout: ClassVar[Layout] = Layout()

    detector: FaceDetector
    shape: tuple[int, ...]
    zoom: float = 1
    centre_face: bool = False

    def find(self, images: Mapping[str, Source]) -> list[np.ndarray | None]:
        image = read_image(images[WHOLE], "RGB")
        faces = self.detector.faces(image)
        if not faces.confidence or (faces.confidence < _LEAST_CONFIDENCE and not self.centre_face):
            raise RefusedError(
                "shows no face; look at the camera, from near by and in good light", NOTHING_FOUND
            )
        landmarks = exact_landmarks(self.detector, image, faces, self._chosen(faces, image))
        height, width, *colour = self.shape
        targets = complex(width, height) / 2 + (_CHIN + (LANDMARKS - _CHIN) * self.zoom) * min(height, width)
        face, _ = aligned(image, landmarks, targets, (width, height))
        return [face if colour else cv2.cvtColor(face, cv2.COLOR_RGB2GRAY)]

    def stored(self) -> StoredPart:
        settings = {"shape": self.shape, "zoom": self.zoom}
        return StoredPart(self.name, self.version, settings, {"network": self.detector.network})

    @classmethod
    def restore(cls, part: StoredPart) -> FaceFinder:
        return cls(FaceDetector(part.arrays["network"]), tuple(part.settings["shape"]), part.settings["zoom"])

    def _chosen(self, faces: Faces, image: Image.Image) -> int:
        boxes = faces.boxes_within(image)
        off_centre = np.square(boxes.centres / image.size - 0.5).sum(axis=1)
        if self.centre_face:
            return int(off_centre.argmin())
        prominence = np.sqrt(boxes.sizes.prod(axis=1)) * np.exp(-_CENTRALITY * off_centre)
        if np.sum(prominence * _CLEARLY_MAIN > prominence.max()) > 1:
            raise RefusedError(
                "shows several faces, and none is clearly the main one; show one alone, or much nearer",
                SEVERAL_FOUND,
            )
        return int(prominence.argmax())


def find_faces(models: Place | None, shape: tuple[int, ...], zoom: float = 1) -> FaceFinder:
    """A new finder, with YuNet from the folder `models` or from its hub."""
    from revoca_core.faces.model_files import YUNET, read_model

    return FaceFinder(FaceDetector(bytes_array(read_model(YUNET, models))), shape, zoom)
