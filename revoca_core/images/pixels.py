"""Brings pixels of any depth and transparency to the 8 opaque bits that the networks take."""

from __future__ import annotations

import numpy as np
from PIL import Image

from revoca_core.errors import ImageError

MAX_PIXELS = 120_000_000
MOST_SENSOR_BITS = 14  # cameras put up to this many into 16-bit pixels without scaling them
_CLEARLY_8_BIT = 8  # floats that peak between 1 and this may be an overexposed 0..1 or a dark 0..255


def as_shown(image: Image.Image) -> Image.Image:
    """An 8-bit image on white, as a viewer shows it. An opaque one is returned as it is."""
    if not image.has_transparency_data:
        return image.convert("RGB") if image.mode == "LAB" else image  # Pillow cannot make LAB grey
    layer = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    shown = Image.new("RGB", image.size, "white")
    shown.paste(layer, mask=layer)
    return shown


def from_array(pixels: np.ndarray, name: str) -> Image.Image:
    """`as_shown` of (height, width) or (height, width, 1, 3 or 4) in uint8, uint16 or floats."""
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (3,), (4,)) or min(pixels.shape[:2]) < 1:
        raise ImageError(
            f"{name}: expected (height, width) or (height, width, 1, 3 or 4), channels last; an array is "
            "one image, so pass several as a list"
        )
    if pixels.ndim == 3 and pixels.shape[0] <= 4:
        raise ImageError(f"{name}: the channel axis is ambiguous; pass one image with its channels last")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise ImageError(f"{name}: over {MAX_PIXELS // 10**6} megapixels; scale it down")
    if pixels.dtype.kind not in "buif":
        raise ImageError(f"{name}: expected numbers; an array is one image, so pass several as a list")
    if pixels.dtype.type is np.uint16:
        pixels = _from_16_bits(pixels)
    elif pixels.dtype.kind == "f" and 0 <= pixels.min() <= pixels.max() <= 1:
        pixels = np.rint(pixels.astype(np.float32) * 255).astype(np.uint8)
    elif pixels.dtype.kind == "f" and pixels.min() >= 0 and _CLEARLY_8_BIT <= pixels.max() <= 255:
        pixels = np.rint(pixels).astype(np.uint8)
    elif pixels.dtype != np.uint8:
        raise ImageError(
            f"{name}: the scale of {pixels.dtype} values from {pixels.min():g} to {pixels.max():g} is "
            "ambiguous; pass uint8, uint16, or floats in 0..1 or 0..255"
        )
    return as_shown(Image.fromarray(np.ascontiguousarray(pixels)))


def _from_16_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2:] != (4,):
        return to_8_bits(pixels, _bits_in_use(pixels))
    alpha = pixels[..., 3:]
    colour = pixels[..., :3] * (alpha > 0)  # what nobody sees has no say in the depth
    bits = _bits_in_use(colour)
    return np.dstack([to_8_bits(colour, bits), to_8_bits(alpha, 16 if int(alpha.max()) >> bits else bits)])


def _bits_in_use(pixels: np.ndarray) -> int:
    """Files do not record the sensor's depth, so the brightest pixel tells it.

    A very dark picture of 16 bits is thereby brightened, which keeps the grey levels that it has.
    """
    bits = max(int(pixels.max()).bit_length(), 8)
    if bits > MOST_SENSOR_BITS:
        return 16
    widened_from_8_bits = not (pixels % 257).any() or not (pixels % 256).any()
    return 16 if widened_from_8_bits else bits


def to_8_bits(pixels: np.ndarray, bits: int) -> np.ndarray:
    return ((pixels.astype(np.uint32) + 128) // 257 if bits == 16 else pixels >> (bits - 8)).astype(np.uint8)
