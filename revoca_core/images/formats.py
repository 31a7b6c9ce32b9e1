"""Decodes image files, and mends what Pillow leaves undone for some of them."""

from __future__ import annotations

import contextlib
import re
import struct
import warnings
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from revoca_core.errors import ImageError
from revoca_core.images.jpeg import decode_unterminated
from revoca_core.images.pixels import MAX_PIXELS, MOST_SENSOR_BITS, as_shown, from_array, to_8_bits

_SUFFIXES = {  # by Pillow's name of the format. No other decoder but HEIF's gets to see a probe.
    "PNG": (".png", ".apng"),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "BMP": (".bmp",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
}
SUFFIXES = frozenset({".heic", ".heif", ".hif"}.union(*_SUFFIXES.values()))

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
_WHITE_IS_ZERO, _BLACK_IS_ZERO = 0, 1  # a TIFF's photometric interpretations

# Pillow warns from 89 megapixels, which is below our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# An editor's history may fill megabytes of one note. The limit on all of a PNG's notes together stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


def decode(file: IO[bytes], name: str) -> Image.Image:
    """The file's picture as a viewer shows it: upright, opaque and of 8 bits."""
    with _refusing_damage(name):
        image = _open(file)
        _require_size(image)
        stored_as = str(image.tile[0].args) if image.tile else ""  # Pillow forgets this once it has loaded
        if stored_as.startswith("('R',") and _tiff_tag(image, ExifTags.Base.BitsPerSample) == (16,) * len(
            image.mode
        ):
            # Pillow would unpack each plane as if it had 8 bits.
            raise ImageError(
                f"{name}: a 16-bit TIFF with its colours in planes; save it interleaved, or as PNG"
            )
        try:
            image.load()
        except OSError:
            if image.format != "JPEG":
                raise
            file.seek(0)
            return _viewed(decode_unterminated(file.read()), name)
        if "transparency" in image.info and stored_as in ("L;2", "L;4"):
            # Pillow widens such pixels to 8 bits, but not the grey that stands for transparent.
            image.info["transparency"] *= 255 // (2 ** int(stored_as[-1]) - 1)
        of_16_bits = image.format in ("PNG", "TIFF", "PPM") and re.search(r";16|, 65535\)$", stored_as)
        if (of_16_bits or image.format == "JPEG2000") and image.mode in ("RGB", "RGBA"):
            return _viewed(image, name, _deep_colour(image, file))
        if not of_16_bits and (image.format, image.mode) == ("PPM", "I"):
            # It states its own depth, from which Pillow has scaled it to 16 bits.
            return Image.fromarray(to_8_bits(np.asarray(image), 16))
        return _viewed(image, name)


def view(image: Image.Image, name: str) -> Image.Image:
    """`decode` for an image that the caller has opened."""
    with _refusing_damage(name, "closed, truncated or empty"):
        _require_size(image)
        image.load()
        if not image.width or not image.height:
            raise ValueError
        return _viewed(image, name)


@contextlib.contextmanager
def _refusing_damage(name: str, causes: str = "empty, truncated or not an image") -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise ImageError(f"{name}: over {MAX_PIXELS // 10**6} megapixels; scale it down") from None
    # Pillow asserts that an image's file is still open, and the AVIF and HEIF decoders raise RuntimeError.
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, AssertionError):
        raise ImageError(f"{name}: {causes}; replace or remove it") from None


def _require_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    with contextlib.suppress(UnidentifiedImageError):
        return Image.open(file, formats=list(_SUFFIXES))
    import pi_heif
    from PIL.TiffImagePlugin import OPEN_INFO

    file.seek(0)
    if pi_heif.is_supported(file):
        return pi_heif.HeifImageFile(file)  # libheif turns it upright, and the EXIF then says so
    # Pillow lists only some of the deep TIFFs whose white is zero. They unpack as their opposites do.
    for (order, photometric, *layout), modes in list(OPEN_INFO.items()):
        if photometric == _BLACK_IS_ZERO and _is_deep(modes[0]):
            OPEN_INFO.setdefault((order, _WHITE_IS_ZERO, *layout), modes)  # type: ignore[arg-type]
    return Image.open(file, formats=["TIFF"])


def _tiff_tag(image: Image.Image, tag: int) -> Any:
    return getattr(image, "tag_v2", {}).get(tag)


def _is_deep(mode: str) -> bool:
    return mode in ("I", "F") or mode.startswith("I;16")


def _viewed(image: Image.Image, name: str, deep: np.ndarray | None = None) -> Image.Image:
    """`deep` holds the image's pixels where Pillow could not."""
    if _is_deep(image.mode):
        deep = _deep_grey(image)
    shown = as_shown(image) if deep is None else from_array(deep, name)
    photometric = _tiff_tag(image, ExifTags.Base.PhotometricInterpretation)
    if photometric == _WHITE_IS_ZERO and _is_deep(image.mode):  # up to 8 bits Pillow has inverted it
        shown = shown.point(lambda grey: 255 - grey)
    try:
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # damaged EXIF, which viewers show unturned too
        turn = None
    return shown if turn is None else shown.transpose(turn)


def _deep_grey(image: Image.Image) -> np.ndarray:
    """Pillow's own conversion clips 16-bit and float pixels, so they go through the rules for arrays."""
    grey = np.asarray(image)
    if image.mode == "F" or not 0 <= grey.min() <= grey.max() < 2**16:
        return grey
    if "transparency" in image.info:
        grey = np.dstack([grey, grey, grey, (grey != image.info["transparency"]) * (2**16 - 1)])
    return grey.astype(np.uint16)


def _deep_colour(image: Image.Image, file: IO[bytes]) -> np.ndarray | None:
    """All 16 bits of a colour image, where the high 8 that Pillow keeps are not enough."""
    pixels = np.asarray(image)
    visible = pixels[pixels[..., 3] > 0, :3] if image.mode == "RGBA" else pixels
    if visible.max(initial=0) >= 2 ** (MOST_SENSOR_BITS - 8) and "transparency" not in image.info:
        return None
    import cv2

    file.seek(0)
    deep = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if deep is None or deep.ndim != 3 or deep.shape[:2] != pixels.shape[:2]:
        raise ValueError
    return deep[..., [2, 1, 0, 3] if image.has_transparency_data else [2, 1, 0]]
