"""An exported model sees the pixels that the local reader does."""

import io

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import revoca
from revoca.tf_serving import graph_images
from revoca_core.images.reading import read_image

RGBA = np.random.default_rng(0).integers(0, 256, (24, 32, 4), np.uint8)
DEEP = RGBA.astype(np.uint16)
decode = tf.function(graph_images.decode, input_signature=[tf.TensorSpec((), tf.string)], autograph=False)


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def deep_png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


PNGS = {
    "RGBA": saved(Image.fromarray(RGBA)),
    "LA": saved(Image.fromarray(RGBA).convert("LA")),
    "palette with alpha": saved(Image.fromarray(RGBA).quantize(16)),
    "opaque palette of 4 bits": saved(Image.fromarray(RGBA[..., :3]).quantize(16)),
    "1 bit": saved(Image.fromarray(RGBA[..., 0] > 127)),
    "grey key": saved(Image.fromarray(RGBA[..., 0] // 64), transparency=1),
    "colour key": saved(Image.fromarray(RGBA[..., :3] // 128), transparency=(1, 0, 1)),
    "16-bit key": saved(Image.fromarray(DEEP[..., 0] // 64 * 999), transparency=999),
    **{f"{bits} bits": deep_png(DEEP[..., 0] << bits - 8) for bits in (8, 10, 11, 12, 14, 16)},
    "12-bit colour": deep_png(DEEP[..., :3] * 16),
    "12-bit alpha": deep_png(DEEP * 16),
    "16-bit alpha": deep_png(DEEP * 257),
    "dark, widened": deep_png(DEEP[..., 0] // 8 * 257),
}


@pytest.mark.parametrize("data", PNGS.values(), ids=PNGS)
def test_the_graph_decodes_alpha_and_depth_as_the_reader_does(data):
    np.testing.assert_array_equal(decode(data), read_image(data, "RGB"))


def test_the_graph_refuses_a_jpeg_that_lacks_pixels():
    for progressive in (False, True):
        whole = saved(Image.fromarray(RGBA[..., :3]), "JPEG", progressive=progressive)
        for length in (whole.rindex(b"\xff\xda"), len(whole) - 20):
            with pytest.raises(tf.errors.InvalidArgumentError):
                decode(whole[:length])


def test_both_signatures_of_an_export_see_what_a_viewer_shows(pinned, tmp_path):
    (version,) = revoca.load(pinned / "dse").export(tmp_path / "models")
    signatures = tf.saved_model.load(str(version)).signatures
    grey = np.asarray(read_image(pinned / "faces" / "face-0" / "1.png"))
    layer = np.dstack([grey, grey, grey, np.where(grey > np.median(grey), grey, 0)])
    shown = np.asarray(
        Image.alpha_composite(Image.new("RGBA", grey.shape[::-1], "white"), Image.fromarray(layer))
    )
    answers = [
        signatures["serving_default"](pixels=shown[None, ..., :3]),
        signatures["serving_default"](pixels=layer[None]),
        signatures["encoded"](image_bytes=tf.constant([saved(Image.fromarray(layer))])),
    ]
    for answer in answers[1:]:
        np.testing.assert_allclose(answer["confidence"], answers[0]["confidence"], rtol=1e-4)
