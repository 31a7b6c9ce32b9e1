"""`revoca_core.images.reading` in standard TensorFlow ops, for exported models."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf

from revoca_core.images.pixels import MAX_PIXELS, MOST_SENSOR_BITS

_Step = Callable[[tf.Tensor], tf.Tensor]

# An orientation other than 1: as an EXIF entry of either byte order, in XMP, or in a PNG's text.
_TURNED = (
    r"\C*("
    r"\x01\x12\x00(\x03\x00\x00\x00\x01\x00|\x04\x00\x00\x00\x01\x00\x00\x00)[\x02-\x08]"
    r"|\x12\x01[\x03\x04]\x00\x01\x00\x00\x00[\x02-\x08]"
    r'|tiff:Orientation(="|>)[2-8]'
    r"|Raw profile type exif"
    r"|XML:com\.adobe\.xmp\x00\x01"
    r")\C*"
)


def decode(data: tf.Tensor) -> tf.Tensor:
    """A JPEG or PNG as (height, width, 3) uint8. TensorFlow ignores EXIF, so a turned photo is refused."""
    jpeg, png = tf.io.is_jpeg(data), tf.strings.substr(data, 0, 4) == b"\x89PNG"
    checks = [
        tf.debugging.Assert(jpeg | png, ["only JPEG and PNG are decoded here; send other formats as pixels"]),
        tf.debugging.Assert(
            ~tf.strings.regex_full_match(data, _TURNED),
            ["the photo has an EXIF orientation; turn it upright first, or use the Python client"],
        ),
    ]
    with tf.control_dependencies(checks):
        sides = tf.cond(jpeg, lambda: tf.io.extract_jpeg_shape(data, tf.int64)[:2], lambda: _png_sides(data))
    small = tf.debugging.Assert(
        tf.reduce_prod(sides) <= MAX_PIXELS, ["the image has too many pixels; scale it down"]
    )
    with tf.control_dependencies([small]):
        return tf.cond(
            jpeg,
            lambda: tf.io.decode_jpeg(data, 3, dct_method="INTEGER_ACCURATE"),
            lambda: _on_white(_png_with_alpha(data)),
        )


def colour(pixels: tf.Tensor) -> tf.Tensor:
    """From (batch, height, width, 1, 3 or 4) uint8 to three channels."""
    return _by_channels(pixels, lambda grey: tf.tile(grey, (1, 1, 1, 3)), lambda rgb: rgb, 3)


def grey_at(pixels: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """From (batch, height, width, 1, 3 or 4) uint8 to (batch, *size, 1), rounded where Pillow rounds."""

    def weighted(rgb: tf.Tensor) -> tf.Tensor:
        # The sums are whole numbers below 2^24, which float32 holds exactly.
        sums = tf.tensordot(tf.cast(rgb, tf.float32), [[19595.0], [38470.0], [7471.0]], 1)
        return tf.floor((sums + 2**15) / 2**16)

    return _resized(_by_channels(pixels, lambda grey: tf.cast(grey, tf.float32), weighted, 1), size)


def colour_at(pixels: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """As `grey_at`, to (batch, *size, 3)."""
    return _resized(tf.cast(colour(pixels), tf.float32), size)


def at_nearest_shape(image: tf.Tensor, shapes: Sequence[tuple[int, int]]) -> tf.Tensor:
    """A (height, width, 3) uint8 image at that of `shapes` which is nearest in aspect ratio."""
    sides = tf.math.log(tf.constant(shapes, tf.float64) / tf.cast(tf.shape(image)[:2], tf.float64))
    shape = tf.gather(shapes, tf.argmin(tf.abs(sides[:, 0] - sides[:, 1])))
    return tf.cast(tf.image.resize(image, shape, antialias=True) + 0.5, tf.uint8)


def _resized(images: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    def in_two_passes() -> tf.Tensor:
        result = images
        for shape in ((tf.shape(images)[1], size[1]), size):
            result = tf.floor(tf.image.resize(result, shape, antialias=True) + 0.5)
        return result

    fits = tf.reduce_all(tf.shape(images)[1:3] == size)
    return tf.ensure_shape(tf.cond(fits, lambda: images, in_two_passes), (None, *size, images.shape[-1]))


def _by_channels(pixels: tf.Tensor, of_grey: _Step, of_colour: _Step, result: int) -> tf.Tensor:
    """Applies one step or the other, to give `result` channels."""
    channels = tf.shape(pixels)[-1]
    known = tf.debugging.Assert(
        tf.reduce_any(channels == [1, 3, 4]), ["pixels need 1, 3 or 4 channels, last"]
    )
    with tf.control_dependencies([known]):
        done = tf.cond(channels == 1, lambda: of_grey(pixels), lambda: of_colour(_on_white(pixels)))
    return tf.ensure_shape(done, (None, None, None, result))


def _on_white(pixels: tf.Tensor) -> tf.Tensor:
    """(..., 3 or 4) uint8 as a viewer shows it, in three channels."""
    rgb = pixels[..., :3]
    alpha = tf.reduce_min(pixels[..., 3:], -1, keepdims=True)  # the minimum of no channel is 255

    def blended() -> tf.Tensor:
        ink = tf.cast(255 - rgb, tf.int32) * tf.cast(alpha, tf.int32)
        return 255 - tf.cast((ink + 127) // 255, tf.uint8)

    return tf.cond(tf.reduce_all(alpha == 255), lambda: rgb, blended)


def _png_with_alpha(data: tf.Tensor) -> tf.Tensor:
    """(height, width, 4) uint8. The depth of a 16-bit file is found as in `revoca_core.images.pixels`."""

    def to_8_bits(values: tf.Tensor, bits: tf.Tensor) -> tf.Tensor:
        return tf.where(bits == 16, (values + 128) // 257, tf.bitwise.right_shift(values, bits - 8))

    def deep() -> tf.Tensor:
        pixels = tf.cast(tf.io.decode_png(data, 4, tf.uint16), tf.int32)
        alpha = pixels[..., 3:]
        rgb = pixels[..., :3] * tf.sign(alpha)
        bits = 8 + tf.reduce_sum(tf.cast(tf.reduce_max(rgb) >= 2 ** tf.range(8, 16), tf.int32))
        widened = tf.reduce_all(rgb % 257 == 0) | tf.reduce_all(rgb % 256 == 0)
        bits = tf.where(widened | (bits > MOST_SENSOR_BITS), 16, bits)
        alpha_bits = tf.where(tf.reduce_max(alpha) >= 2**bits, 16, bits)
        return tf.cast(tf.concat([to_8_bits(rgb, bits), to_8_bits(alpha, alpha_bits)], -1), tf.uint8)

    def shallow() -> tf.Tensor:
        pixels = tf.io.decode_png(data, 4)
        # TensorFlow fills a missing alpha with the file's largest value, which under 8 bits is not 255.
        filled = tf.reduce_all(pixels[..., 3] == tf.cast(2**depth - 1, tf.uint8))
        return tf.maximum(pixels, tf.cast(filled, tf.uint8) * [0, 0, 0, 255])

    depth = tf.cast(tf.io.decode_raw(tf.strings.substr(data, 24, 1), tf.uint8)[0], tf.int32)
    return tf.cond(depth == 16, deep, shallow)


def _png_sides(data: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.io.decode_raw(tf.strings.substr(data, 16, 8), tf.int32, little_endian=False), tf.int64)
