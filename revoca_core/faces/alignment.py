"""Finds a face's landmarks exactly, and cuts the face out by them. Points are complex numbers."""

from __future__ import annotations

import cv2
import numpy as np
from PIL import Image

from revoca_core.faces.detector import FaceDetector, Faces

# Where SFace, like other networks of the ArcFace kind, expects the landmarks in 112 by 112 pixels.
_X, _Y = (38.2946, 73.5318, 56.0252, 41.5493, 70.7299), (51.6963, 51.5014, 71.7366, 92.3655, 92.2041)
LANDMARKS = (np.array(_X) + 1j * np.array(_Y)) / 112 - (0.5 + 0.5j)  # from the centre, in sides

_EXACT_FROM = 10  # of the detector's pixels, that the landmarks spread over
_LEVEL_WITHIN = 1.5  # degrees. YuNet reports only a small part of a tilt, so a little stands for much.
_SURE = 0.9  # a face of less confidence may be tilted so far that YuNet has taken it the wrong way up
_FOR_TURNING = 0.02  # the confidence that another way must gain
_MOST_CLOSE_UPS = 8
_CLOSE_UP, _CLOSE_UP_ZOOM = 128, 0.75  # its side in pixels, and how closely it is cut


def exact_landmarks(detector: FaceDetector, image: Image.Image, faces: Faces, chosen: int) -> np.ndarray:
    """Those of a small or a tilted face are found again in close-ups, until they stay where they are."""
    landmarks, confidence = faces.landmarks[chosen], faces.confidences[chosen]
    level = abs((np.angle(landmarks[1] - landmarks[0], deg=True) + 45) % 90 - 45) < _LEVEL_WITHIN
    if level and confidence >= _SURE and landmarks.std() >= _EXACT_FROM * faces.pixel:
        return np.asarray(landmarks)
    if confidence < _SURE:
        middle, needed = landmarks.mean(), confidence + _FOR_TURNING
        for start in middle + np.outer(1j ** np.arange(0.5, 4), landmarks - middle):
            found, sureness = _in_a_close_up(detector, image, start)
            if sureness > needed:
                landmarks, needed = found, sureness
    for _ in range(_MOST_CLOSE_UPS):
        rough, landmarks = landmarks, _in_a_close_up(detector, image, landmarks)[0]
        if abs(np.angle(np.vdot(rough - rough.mean(), landmarks), deg=True)) < _LEVEL_WITHIN:
            break
    return np.asarray(landmarks)


def aligned(
    image: Image.Image, landmarks: np.ndarray, targets: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, tuple[complex, complex]]:
    """RGB pixels with the landmarks near their targets, and the factor and shift that take points there."""
    centre = complex(*size) / 2
    factor, shift = np.polyfit(landmarks.astype(complex), targets, 1)
    # A large face is first reduced by a whole number, because a warp would skip pixels.
    step = max(round(1 / abs(factor)), 1)
    middle, reach = (centre - shift) / factor, abs(centre / factor) * (1 + 1j)
    corners = [(point.real, point.imag) for point in (middle - reach, middle + reach)]
    box = np.clip(corners, [(0, 0), (1, 1)], np.subtract(image.size, [[1], [0]])).astype(int)
    part = np.asarray(image.reduce(step, tuple(box.ravel().tolist())))
    scale, offset = factor * step, shift + factor * (complex(*box[0]) + (step - 1) / 2 * (1 + 1j))
    matrix = np.array([[scale.real, -scale.imag, offset.real], [scale.imag, scale.real, offset.imag]])
    return cv2.warpAffine(part, matrix, size), (factor, shift)


def _in_a_close_up(detector: FaceDetector, image: Image.Image, rough: np.ndarray) -> tuple[np.ndarray, float]:
    """The landmarks and their confidence, or the `rough` ones if the close-up does not show the face."""
    targets = ((0.5 + 0.5j) + LANDMARKS * _CLOSE_UP_ZOOM) * _CLOSE_UP
    close_up, (factor, shift) = aligned(image, rough, targets, (_CLOSE_UP, _CLOSE_UP))
    faces = detector.as_they_stand(close_up, "close-up").moved(1 / factor, -shift / factor)
    for landmarks, confidence in zip(faces.landmarks, faces.confidences, strict=True):
        if abs((landmarks - rough).mean()) < rough.std():
            return landmarks, confidence
    return rough, 0
