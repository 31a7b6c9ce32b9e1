"""Finds the faces in a photo of any size and any way up, with YuNet."""

from __future__ import annotations

import contextlib
import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from revoca_core.finders.boxes import Boxes

# YuNet sees faces of about 10 to 300 pixels. A photo is scaled to each of these longest sides in turn, until
# a face shows clearly. The margin lets it find a face that fills the picture.
_SIDES = (160, 640, 1600)
_MARGIN = 16
_CLEAR_PIXELS = 20  # beside a smaller face, one of nearly its size may have been missed
# Confidences. A face that is upside down scores 0.8 in the median, and under 0.92 nearly always.
_LEAST = 0.7
_CLEAR = 0.85
_SURELY_UPRIGHT = 0.92
_FOR_TURNING = 0.01  # what a turned picture must gain

_changing_the_log_level = threading.Lock()


class Faces(NamedTuple):
    """Points are complex numbers, x + iy, so that a product scales and turns them.

    corners: (faces, 2), opposite ones. landmarks: (faces, 5), the eyes, the nose and the ends of the mouth.
    pixel: the size of the pixels that they were found in.
    """

    corners: np.ndarray
    landmarks: np.ndarray
    confidences: np.ndarray
    pixel: float = 1

    @property
    def confidence(self) -> float:
        return float(self.confidences.max(initial=0))

    def moved(self, factor: complex, shift: complex) -> Faces:
        corners, landmarks = (points * factor + shift for points in (self.corners, self.landmarks))
        return Faces(corners, landmarks, self.confidences, self.pixel * abs(factor))

    def boxes_within(self, image: Image.Image) -> Boxes:
        points = np.stack([self.corners.real, self.corners.imag], axis=-1).clip(0, image.size)
        boxes = np.hstack([points.min(axis=1), points.max(axis=1)])
        return Boxes(boxes, FaceDetector.classes * len(boxes), self.confidences.astype(float))


class FaceDetector:
    """`network` is YuNet's ONNX file. It is safe to share between threads."""

    classes = ("face",)

    def __init__(self, network: np.ndarray) -> None:
        self.network = network
        self._idle: dict[str, list[cv2.FaceDetectorYN]] = defaultdict(list)

    def detect(self, image: Image.Image) -> Boxes:
        """The faces in an RGB image, surest first."""
        return self.faces(image).boxes_within(image)

    def faces(self, image: Image.Image) -> Faces:
        """Those that stand upright once the image is turned by the quarter that suits it best."""
        found = []
        for side in _SIDES:
            scale = min(side, max(_SIDES[0], *image.size)) / max(image.size)
            size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
            pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1))
            faces = self._upright(np.pad(pixels, ((_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0))))
            found.append(faces.moved(1 / scale, -_MARGIN * (1 + 1j) / scale))
            largest = np.abs(np.diff(faces.corners)).max(initial=0) / math.sqrt(2)
            if faces.confidence >= _CLEAR and largest >= _CLEAR_PIXELS:
                return found[-1]
            if scale >= 1:
                break
        return max(found, key=lambda faces: faces.confidence)

    def as_they_stand(self, pixels: np.ndarray, use: str) -> Faces:
        """The faces in RGB pixels, unscaled and unturned. Calls of one `use` mostly have one shape."""
        with self._borrowed(use) as network:
            network.setInputSize((pixels.shape[1], pixels.shape[0]))
            rows = network.detect(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1]
        rows = np.zeros((0, 15), np.float32) if rows is None else rows
        points = np.ascontiguousarray(rows[:, :14]).view(np.complex64)  # corner, size, and the landmarks
        return Faces(points[:, :2].cumsum(axis=1), points[:, 2:], rows[:, 14])

    def _upright(self, pixels: np.ndarray) -> Faces:
        best = self.as_they_stand(pixels, "photo")
        needed = best.confidence + _FOR_TURNING
        for quarters in (2, 1, 3):
            if best.confidence >= _SURELY_UPRIGHT:
                break
            turned = np.rot90(pixels, quarters)
            if (faces := self.as_they_stand(turned, "photo")).confidence > max(needed, best.confidence):
                back = 1j**quarters
                best = faces.moved(back, _centre(pixels) - back * _centre(turned))
        return best

    @contextlib.contextmanager
    def _borrowed(self, use: str) -> Iterator[cv2.FaceDetectorYN]:
        """OpenCV plans a network anew for each shape, so each use keeps networks of its own."""
        try:
            network = self._idle[use].pop()
        except IndexError:
            with _without_warnings():
                network = cv2.FaceDetectorYN.create(
                    "onnx", self.network, np.zeros(0, np.uint8), (32, 32), _LEAST
                )
        yield network
        self._idle[use].append(network)


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """OpenCV 5 warns of a setting that it makes itself."""
    with _changing_the_log_level:
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            yield
        finally:
            cv2.utils.logging.setLogLevel(level)


def _centre(pixels: np.ndarray) -> complex:
    return complex(pixels.shape[1], pixels.shape[0]) / 2
