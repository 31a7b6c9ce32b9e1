"""Synthetic four-finger hands with boxes, for the demo and the tests."""

from __future__ import annotations

import cv2
import numpy as np

from revoca_core.finders.boxes import Boxes

_SIDE = 384
_RADIUS = 17  # of a finger
_LENGTHS = (172, 190, 180, 160)  # from the root of each finger to its tip
_ALONG = {"major": 0.34, "minor": 0.64, "nail": 0.89}  # where each part lies, as a share of the length
_HALF = {"major": (22, 17), "minor": (16, 16), "nail": (16, 14)}  # half a part's size, along and across
_ROOT = 24  # a finger is drawn on its own strip, pointing right, and starts this far in
_STRIP = (48, 240)


def draw_hand(subject: int, sample: int, seed: int = 0) -> tuple[np.ndarray, Boxes]:
    """A photo (384, 384, 3) in uint8 RGB, and the boxes of its twelve parts, finger by finger.

    The creases, the nails' marks, the skin and the fingers' lengths belong to the subject. The pose,
    the background, the light and the noise belong to the sample. Fingers point roughly up.
    """
    person, shot = (
        np.random.default_rng([seed, subject, 0]),
        np.random.default_rng([seed, subject, 1, sample]),
    )
    skin = np.array([205, 155, 125]) * person.uniform(0.65, 1.05)
    pose = cv2.getRotationMatrix2D((0, 0), shot.uniform(-15, 15), shot.uniform(0.92, 1.08))
    pose[:, 2] = np.array([0.5, 0.66]) * _SIDE + shot.uniform(-14, 14, 2)
    photo: np.ndarray = np.empty((_SIDE, _SIDE, 3), np.uint8)
    photo[:] = np.array([60, 80, 110]) + shot.uniform(-25, 25, 3)
    palm = np.array([[-80, 0, 1], [80, 0, 1], [66, 190, 1], [-66, 190, 1]]) @ pose.T
    cv2.fillConvexPoly(photo, palm.round().astype(np.int32), skin.tolist(), cv2.LINE_AA)

    boxes, spread = [], shot.uniform(6, 10)
    for place, usual in enumerate(_LENGTHS):
        length = usual * person.uniform(0.95, 1.05)
        turn = cv2.getRotationMatrix2D((0, 0), 90 - (place - 1.5) * spread + shot.uniform(-1.5, 1.5), 1)
        turn[:, 2] = [(place - 1.5) * 42, 0] - turn[:, :2] @ [_ROOT, _STRIP[0] / 2]
        matrix = pose @ np.vstack([turn, [0, 0, 1]])
        strip = _finger(length, skin, person)
        layer = cv2.warpAffine(strip, matrix, (_SIDE, _SIDE))
        cover = layer[..., 3].astype(np.float32) / 255
        photo = cv2.blendLinear(layer[..., :3], photo, cover, 1 - cover)
        for part, along in _ALONG.items():
            centre = matrix @ [_ROOT + along * length, _STRIP[0] / 2, 1] + 0.5
            half = np.sqrt(matrix[:, :2] ** 2 @ np.square(_HALF[part]))
            boxes.append([*(centre - half), *(centre + half)])

    light = cv2.resize(shot.uniform(0.8, 1.1, (2, 2)).astype(np.float32), (_SIDE, _SIDE))
    noise = 2 * shot.standard_normal((_SIDE, _SIDE), np.float32)
    lit = (photo * light[..., None] + noise[..., None]).clip(0, 255).astype(np.uint8)
    return lit, Boxes.certain(boxes, list(_ALONG) * len(_LENGTHS))


def _finger(length: float, skin: np.ndarray, person: np.random.Generator) -> np.ndarray:
    """One finger as RGBA, pointing right."""
    middle = _STRIP[0] // 2
    colour = np.empty((*_STRIP, 3), np.float32)
    colour[:] = skin
    y, x = np.mgrid[: _STRIP[0], : _STRIP[1]].astype(np.float32)
    # The parts differ in tint and grain, so that a detector learns them in seconds.
    looks = {"major": (skin * 0.7, (3, 9)), "minor": (skin * [1, 0.7, 0.7], (3, 7)), "nail": (250, (6, 5))}
    for part, (tint, grain) in looks.items():
        along, across = _HALF[part]
        distance = np.hypot((x - _ROOT - _ALONG[part] * length) / along, (y - middle) / across)
        inside = np.clip(6 * (1 - distance), 0, 1)[..., None]
        coarse = person.standard_normal((grain[0] * 2, grain[1] * 6), np.float32)
        pattern = cv2.resize(coarse, _STRIP[::-1], interpolation=cv2.INTER_CUBIC)[..., None]
        colour += inside * (tint * (0.8 + 0.2 * np.tanh(2 * pattern)) - colour)
    outline = np.zeros(_STRIP, np.uint8)
    cv2.line(outline, (_ROOT, middle), (round(_ROOT + length - 14), middle), (255,), 2 * _RADIUS, cv2.LINE_AA)
    return np.dstack([colour.clip(0, 255).astype(np.uint8), outline])
