"""Turns files, encoded bytes and arrays into upright 8-bit images."""

from __future__ import annotations

import io
import os
import struct
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
from PIL import ExifTags, Image

from revoca_core.errors import RevocaError
from revoca_core.threads import cores

Source: TypeAlias = str | os.PathLike[str] | bytes | np.ndarray

MAX_PIXELS = 120_000_000
_CLEARLY_8_BIT = 8  # floats that peak between 1 and this may be an overexposed 0..1 or a dark 0..255
# HEIC counts as an image so that it is refused by name and not skipped as a stray file.
SUFFIXES = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".png",
        ".bmp",
        ".pgm",
        ".ppm",
        ".pnm",
        ".tif",
        ".tiff",
        ".webp",
        ".heic",
        ".heif",
    }
)
_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")  # no other decoder gets to see a probe
# Pillow's own exif_transpose also rewrites the metadata, and fails on some that cameras write.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")

# Pillow warns from 89 megapixels, which is below our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def is_image(path: Path) -> bool:
    """Whether the name is an image's. Hidden files, such as macOS's `._*`, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def describe(source: Source) -> str:
    """The name of an image in results and messages."""
    if isinstance(source, np.ndarray):
        return f"<array {'x'.join(map(str, source.shape))}>"
    return f"<{len(source)} bytes>" if isinstance(source, bytes) else os.fspath(source)


def read_image(source: Source, mode: str = "L") -> Image.Image:
    """The upright image, in Pillow's mode "L" (grey) or "RGB". Alpha is dropped."""
    if not isinstance(source, str | os.PathLike | bytes | np.ndarray):
        raise RevocaError(
            f"a {type(source).__name__} is not read as an image; pass a path, bytes or an array"
        )
    image = _from_array(source) if isinstance(source, np.ndarray) else _decode(source)
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = _from_array(_deep_pixels(image), describe(source))
    if image.mode == "LAB":  # Pillow has no direct way from it to grey
        image = image.convert("RGB")
    image.info.pop("transparency", None)
    return image if image.mode == mode else image.convert(mode)


def resize(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """The image at (height, width), antialiased, as uint8."""
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))


def read_all(read: Callable[[_Item], _Result], sources: Iterable[_Item]) -> list[_Result]:
    """`read` of every source, in threads. One error lists every source that could not be read."""

    def attempt(source: _Item) -> _Result | RevocaError:
        try:
            return read(source)
        except RevocaError as error:
            return error

    items = list(sources)
    if len(items) == 1:
        return [read(items[0])]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(cores(), 8)) as pool:
        outcomes = list(pool.map(attempt, items))
    errors = [str(outcome) for outcome in outcomes if isinstance(outcome, RevocaError)]
    if errors:
        raise RevocaError((f"{len(errors)} images cannot be used: " * (len(errors) > 1)) + " | ".join(errors))
    return [outcome for outcome in outcomes if not isinstance(outcome, RevocaError)]


def check_images(paths: Iterable[Path]) -> None:
    """Decodes every file and keeps nothing, so that a bad one is found before training and not after."""
    read_all(lambda path: read_image(path).size, paths)


def _decode(source: str | os.PathLike[str] | bytes) -> Image.Image:
    name = describe(source)
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")  # noqa: SIM115
    except OSError as error:
        raise RevocaError(f"{name}: {error.strerror}; give the path of an image file") from None
    with file:
        if file.read(12)[4:] in _HEIC_BRANDS:
            raise RevocaError(f"{name}: HEIC photos cannot be read; export it as JPEG or PNG")
        try:
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
        except Image.DecompressionBombError:
            raise RevocaError(f"{name}: over {MAX_PIXELS // 10**6} megapixels; scale it down") from None
        except (OSError, SyntaxError, ValueError, EOFError):
            raise RevocaError(f"{name}: empty, truncated or not an image; replace or remove it") from None
        try:
            turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        except (SyntaxError, ValueError, struct.error):  # damaged EXIF, which viewers show unturned too
            turn = None
    return image if turn is None else image.transpose(turn)


def _deep_pixels(image: Image.Image) -> np.ndarray:
    """Pillow's own conversion clips 16-bit and float pixels, so they go through the rules for arrays."""
    pixels = np.asarray(image)
    return (
        pixels.astype(np.uint16)
        if image.mode != "F" and 0 <= pixels.min() <= pixels.max() < 2**16
        else pixels
    )


def _from_array(pixels: np.ndarray, name: str | None = None) -> Image.Image:
    name = name or describe(pixels)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (3,), (4,)) or min(pixels.shape[:2]) < 1:
        raise RevocaError(f"{name}: expected (height, width) or (height, width, 1, 3 or 4), channels last")
    if pixels.ndim == 3 and pixels.shape[0] <= 4:
        raise RevocaError(f"{name}: the channel axis is ambiguous; pass one image with its channels last")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise RevocaError(f"{name}: over {MAX_PIXELS // 10**6} megapixels; scale it down")
    if pixels.dtype == np.uint16:
        pixels = ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
    elif pixels.dtype.kind == "f" and 0 <= pixels.min() <= pixels.max() <= 1:
        pixels = np.rint(pixels.astype(np.float32) * 255).astype(np.uint8)
    elif pixels.dtype.kind == "f" and pixels.min() >= 0 and _CLEARLY_8_BIT <= pixels.max() <= 255:
        pixels = np.rint(pixels).astype(np.uint8)
    elif pixels.dtype != np.uint8:
        raise RevocaError(
            f"{name}: the scale of {pixels.dtype} values from {pixels.min():g} to {pixels.max():g} is "
            "ambiguous; pass uint8, uint16, or floats in 0..1 or 0..255"
        )
    return Image.fromarray(np.ascontiguousarray(pixels))
