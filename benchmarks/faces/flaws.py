"""Flaws in an LFW photo: RGB, 250 pixels a side, with a face of about 100 in its middle."""

from __future__ import annotations

import cv2
import numpy as np
from PIL import Image
from support.photo_flaws import Flaw, blur, clipped, motion, negative, upside_down

_rng = np.random.default_rng(0)
_Y, _X = np.indices((250, 250, 1))[:2]


def _small(side: int) -> Flaw:
    return lambda photo: cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)


def _dark(factor: float, grain: float) -> Flaw:
    return lambda photo: clipped(photo * factor + _rng.normal(0, grain, photo.shape))


def _jpeg(quality: int) -> Flaw:
    return lambda photo: cv2.imdecode(cv2.imencode(".jpg", photo, [1, quality])[1], cv2.IMREAD_COLOR)


def _painted(where: np.ndarray, colour: tuple[int, int, int]) -> Flaw:
    return lambda photo: np.where(where, np.uint8(colour), photo)


def _oval(x: int, y: int, across: int, down: int) -> np.ndarray:
    return np.hypot((_X - x) / across, (_Y - y) / down) < 1


def _diagonal(length: int, way: int) -> Flaw:
    return lambda photo: cv2.filter2D(photo, -1, np.eye(length)[::way] / length)


def _glare(x: int, y: int, radius: int) -> Flaw:
    return lambda photo: clipped(photo + 220 * np.exp(-((_X - x) ** 2 + (_Y - y) ** 2) / radius**2))


def _stripes(along: np.ndarray, period: float) -> Flaw:
    return lambda photo: clipped(photo * (1 + 0.2 * np.sin(2 * np.pi * along / period)))


def _lit(along: np.ndarray, first: float, last: float) -> Flaw:
    return lambda photo: clipped(photo * np.interp(along, (105, 145), (first, last)))


def _grey(photo: np.ndarray) -> np.ndarray:
    return np.dstack([cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)] * 3)


# `shipped.py` learns from these. They are grouped as the gate's advice is.
BY_ADVICE: dict[str, dict[str, Flaw]] = {
    "blurred": {
        **{f"Blur of {sigma} pixels": blur(sigma) for sigma in (3, 6)},
        "Motion across, 21 pixels": motion(21, 1),
        "Motion across, 13 pixels": motion(13, 1),
        "Motion down, 21 pixels": motion(1, 21),
        "Motion aslant, 15 pixels": _diagonal(15, 1),
        "A fifth of the size": _small(50),
    },
    "grainy": {
        "Dark and noisy": _dark(0.1, 3),
        "Grainy": _dark(1, 35),
        "JPEG of quality 5": _jpeg(5),
        "Stripes across, every 8 pixels": _stripes(_Y, 8),
        "Stripes down, every 11 pixels": _stripes(_X, 11),
    },
    "badly lit": {
        "Overexposed": lambda photo: clipped(photo * 2.2),
        "Hazy": lambda photo: clipped(photo * 0.2 + 150),
        "Grey": _grey,
        "Blue light": lambda photo: clipped(photo * (0.4, 0.7, 1.3)),
        "Lit from the left": _lit(_X, 1.2, 0.1),
        "Lit from the right": _lit(_X, 0.1, 1.2),
        "Glare on the left eye": _glare(105, 113, 27),
        "Glare on the right eye": _glare(145, 113, 27),
        "Glare on the nose": _glare(125, 135, 33),
    },
    "covered": {
        "A light mask": _painted(_oval(125, 160, 46, 32), (170, 205, 230)),
        "Sunglasses": _painted(_oval(104, 114, 18, 12) | _oval(146, 114, 18, 12), (15, 15, 15)),
        "Left third covered": _painted(_X < 108, (120, 120, 120)),
        "Right third covered": _painted(_X > 142, (120, 120, 120)),
        "Forehead covered": _painted(_Y < 104, (40, 40, 60)),
        "Cropped to the face": lambda photo: photo[90:180, 88:162],
    },
    "unlike a face": {"Negative": negative},
}
SHOWN = {name: flaw for group in BY_ADVICE.values() for name, flaw in group.items()}
# These have no part in the statistics, but settings were chosen with them in view.
UNSHOWN: dict[str, Flaw] = {
    **{f"Blur of {sigma} pixels": blur(sigma) for sigma in (2, 4)},
    "Motion across, 11 pixels": motion(11, 1),
    "Motion aslant the other way, 11 pixels": _diagonal(11, -1),
    "A third of the size": _small(83),
    "Upside down": upside_down,
    "On its side": np.rot90,
    "Tilted by 40 degrees": lambda photo: np.asarray(Image.fromarray(photo).rotate(40)),
    "Dim": _dark(0.2, 2),
    "JPEG of quality 10": _jpeg(10),
    "Orange light": lambda photo: clipped(photo * (1.2, 0.75, 0.35)),
    "A black mask": _painted(_oval(125, 162, 48, 30), (25, 25, 25)),
    "Glare": _glare(110, 110, 30),
    "Stripes": _stripes(_Y, 3 * np.pi),
    "Squeezed": lambda photo: cv2.resize(photo, (175, 250), interpolation=cv2.INTER_AREA),
    "A scratch on the glass": _painted(abs(_X - 0.3 * _Y - 95) < 1.5, (235, 235, 235)),
}
# These had no say in any setting.
UNTRIED: dict[str, Flaw] = {
    "Lit from above": _lit(_Y, 1.2, 0.3),
    "Glare on the chin": _glare(135, 170, 28),
    "A hand over the mouth": _painted(_oval(135, 165, 40, 20), (200, 150, 125)),
    "Double exposure": lambda photo: photo // 2 + np.roll(photo, (3, 5), (0, 1)) // 2,
    "Behind a mesh": _painted((_X % 14 == 0) | (_Y % 14 == 0), (60, 60, 60)),
    "Oversharpened": lambda photo: clipped(4.0 * photo - 3.0 * blur(2)(photo)),
}
