"""Tells a JPEG that lacks only its end marker from one that lacks pixels.

Given an end marker, libjpeg makes up whatever is missing, and Pillow does not pass its warning on.
"""

from __future__ import annotations

import io
import re

from PIL import Image

_END = b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)  # a marker and its length
_START_OF_SCAN = b"\xda"
_COEFFICIENTS = 64  # of a block


def decode_unterminated(data: bytes) -> Image.Image:
    """The picture of a JPEG without an end marker. Raises OSError unless all of its data is there."""
    data = data.removesuffix(_END[:1])
    image = _decoded(data + _END)
    if _finished_coefficients(data) < _COEFFICIENTS * len(image.getbands()):
        raise OSError("a scan is missing")
    # A decoder that has all of the last scan reads no further, so noise after it changes nothing.
    for noise in (bytes(range(254, 0, -1)), bytes(range(85, 255))):
        restarts = b"".join(noise + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8))
        if _decoded(data + restarts + _END).tobytes() != image.tobytes():
            raise OSError("the last scan is cut short")
    return image


def _decoded(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=["JPEG"])
    image.load()
    return image


def _finished_coefficients(data: bytes) -> int:
    """How many coefficients, over all components, some scan gives down to the last bit (T.81, B.2.3)."""
    finished: set[tuple[int, int]] = set()
    end = 0
    while segment := _SEGMENT.search(data, end):
        end = segment.start(2) + max(int.from_bytes(segment[2]), 2)
        if segment[1] == _START_OF_SCAN:
            _, *components, first, last, precision = data[segment.end() : end]
            if precision & 0x0F == 0:
                finished |= {(one, index) for one in components[::2] for index in range(first, last + 1)}
    return len(finished)
