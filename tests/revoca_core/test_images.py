import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, PngImagePlugin, TiffImagePlugin

from revoca.synthetic.faces import draw_face
from revoca_core.errors import RevocaError
from revoca_core.images.reading import is_image, read_all, read_image

CLEAN = draw_face(0, 0)[:, 8:88]
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: CLEAN,
    2: CLEAN[:, ::-1],
    3: CLEAN[::-1, ::-1],
    4: CLEAN[::-1],
    5: CLEAN.T,
    6: np.rot90(CLEAN),
    7: CLEAN[::-1, ::-1].T,
    8: np.rot90(CLEAN, -1),
}
# STORED[6], saved by pillow-heif as a phone saves it: with the turn both in the container and in its EXIF.
HEIC = Path(__file__).with_name("turned.heic")


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def gap(source, mode="L"):
    pixels = np.asarray(read_image(source, mode)).astype(int)
    return np.abs(pixels - (CLEAN if mode == "L" else CLEAN[..., None])).max()


@pytest.mark.parametrize("read_as", ["L", "RGB"])
@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *(("PNG", mode) for mode in ("L", "RGB", "RGBA", "LA", "P")),
        *(("BMP", mode) for mode in ("L", "RGB", "P")),
        *(("TIFF", mode) for mode in ("L", "RGB", "RGBA", "CMYK")),
        *(("PPM", mode) for mode in ("L", "RGB")),
        *(("WEBP", mode) for mode in ("RGB", "RGBA")),
        *(("JPEG", mode) for mode in ("L", "RGB", "CMYK")),
    ],
)
def test_every_format_and_colour_type_gives_the_clean_pixels(kind, mode, read_as):
    data = encoded(
        Image.fromarray(CLEAN).convert(mode),
        kind,
        lossless=True,
        **{"quality": 100} if kind == "JPEG" else {},
    )
    assert gap(data, read_as) <= (2 if kind == "JPEG" else 0)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_16_bits_are_scaled_not_clipped(kind):
    assert gap(encoded(Image.fromarray(CLEAN.astype(np.uint16) * 257), kind)) == 0


def test_a_12_bit_pgm_is_scaled_by_its_own_maximum():
    body = np.rint(CLEAN / 255 * 4095).astype(">u2").tobytes()
    assert gap(b"P5\n80 96\n4095\n" + body) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_turned_upright(kind, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"quality": 100} if kind == "JPEG" else {"lossless": True}
    (path := tmp_path / "photo.img").write_bytes(
        encoded(Image.fromarray(STORED[orientation]), kind, exif=exif, **options)
    )
    assert gap(path) <= (2 if kind == "JPEG" else 0)


@pytest.mark.parametrize("name", ["a.PNG", "really a png.jpg", "é, '名'.bmp"])
def test_the_name_does_not_matter(name, tmp_path):
    (tmp_path / name).write_bytes(encoded(Image.fromarray(CLEAN), "PNG"))
    assert gap(tmp_path / name) == 0


@pytest.mark.parametrize(
    "array",
    [
        CLEAN,
        CLEAN[..., None],
        np.dstack([CLEAN] * 3),
        CLEAN / 255,
        CLEAN * 1.0,
        np.float32(CLEAN / 255)[..., None],
        np.asfortranarray(CLEAN),
    ],
)
def test_arrays_give_the_clean_pixels(array):
    assert gap(array) == 0


@pytest.mark.parametrize(
    "array",
    [
        CLEAN / 100,
        CLEAN / 127.5 - 1,
        CLEAN.astype(np.int64),
        CLEAN[None],
        np.stack([CLEAN] * 3),
        CLEAN[0],
        CLEAN * np.nan,
        CLEAN[:0],
    ],
)
def test_an_ambiguous_array_is_refused(array):
    with pytest.raises(RevocaError, match=r"ambiguous|expected"):
        read_image(array)


def test_only_the_documented_formats_are_decoded():
    with pytest.raises(RevocaError, match="not an image"):
        read_image(encoded(Image.fromarray(CLEAN), "EPS"))
    with pytest.raises(RevocaError, match="pass a path"):
        read_image(CLEAN.tolist())


def test_odd_metadata_does_not_stop_a_photo_from_turning():
    resolution_as_text, orientation = (0x011A, 2, 3, b"72\0\0"), (0x0112, 3, 1, b"\6\0\0\0")
    entries = b"".join(struct.pack("<HHI4s", *entry) for entry in (orientation, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + entries + bytes(4)
    assert gap(encoded(Image.fromarray(STORED[6]), "JPEG", exif=exif, quality=100)) <= 2


def test_a_phones_heic_is_read_and_turned_once():
    assert read_image(HEIC).size == (80, 96) and gap(HEIC) <= 20
    assert gap(HEIC.read_bytes().replace(b"ftypheic", b"ftypmif1")) <= 20  # a brand that AVIF has too


def test_only_a_heic_loads_its_decoder(python, tmp_path):
    for name in ("a.png", "a.jpg"):
        Image.fromarray(CLEAN).save(tmp_path / name)
    code = """import sys
from revoca_core.images.reading import read_image
for path in sys.argv[1:]:
    read_image(path)
    print("pi_heif" in sys.modules or "cv2" in sys.modules)
"""
    assert python(code, *tmp_path.iterdir(), HEIC).split() == ["False", "False", "True"]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    header = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    with pytest.raises(RevocaError, match="over 120 megapixels"):
        read_image(header + chunk(b"IDAT", b""))


def test_every_bad_file_is_listed_at_once(tmp_path):
    whole = encoded(Image.fromarray(CLEAN), "JPEG")
    for name, data in {
        "good.jpg": whole,
        "cut.jpg": whole[:-400],
        "empty.png": b"",
        "text.png": b"hello",
    }.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(RevocaError, match=r"^4 images.*cut.jpg.*empty.png.*text.png.*gone.png") as raised:
        read_all(read_image, [*sorted(tmp_path.iterdir()), tmp_path / "gone.png"])
    assert "good" not in str(raised.value)


@pytest.mark.parametrize("exif", [b"Exif\0\0garbage!garbage!", b"Exif\0\0II*\0\x08"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_damaged_exif_does_not_spoil_a_sound_photo(kind, exif):
    assert gap(encoded(Image.fromarray(CLEAN), kind, exif=exif, quality=100)) <= 4


def test_a_lab_tiff_is_read_as_grey():
    assert gap(encoded(Image.fromarray(CLEAN).convert("RGB").convert("LAB"), "TIFF")) <= 2


@pytest.mark.parametrize(("suffix", "loss"), [(".gif", 0), (".jp2", 0), (".j2k", 0), (".avif", 3)])
def test_rarer_formats_are_images_too(suffix, loss, tmp_path):
    Image.fromarray(CLEAN).save(path := tmp_path / f"photo{suffix}", quality=100)
    assert is_image(path) and gap(path) <= loss
    with pytest.raises(RevocaError, match="truncated"):
        read_image(path.read_bytes()[:-300])


@pytest.mark.parametrize("orientation", STORED)
def test_an_avif_is_turned_once(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert gap(encoded(Image.fromarray(STORED[orientation]), "AVIF", exif=exif, quality=100, speed=10)) <= 3


def test_a_heic_that_is_cut_short_is_refused():
    for length in (30, 300, -50):
        with pytest.raises(RevocaError, match="truncated"):
            read_image(HEIC.read_bytes()[:length])


@pytest.mark.parametrize("add", ["add_text", "add_itxt"])
def test_long_notes_do_not_spoil_a_png(add):
    notes = PngImagePlugin.PngInfo()
    getattr(notes, add)("history", "cropped; " * 400_000, zip=True)
    assert gap(encoded(Image.fromarray(CLEAN), "PNG", pnginfo=notes)) == 0


@pytest.mark.parametrize("bits", [8, 10, 11, 12, 13, 14])
@pytest.mark.parametrize("form", ["array", ".png", ".tif", ".pnm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_sensors_bits_in_16_give_the_clean_pixels(bits, form, channels):
    for scale in (2 ** (bits - 8), (2**bits - 1) / 255):
        deep = np.dstack([np.rint(CLEAN * float(scale)).astype(np.uint16)] * channels)
        assert gap(deep if form == "array" else cv2.imencode(form, deep)[1].tobytes()) == 0


@pytest.mark.parametrize("kind", [".png", ".tif"])
@pytest.mark.parametrize("opaque", [4095, 65535])
def test_12_bits_keep_their_colours_and_their_alpha(kind, opaque):
    rgb = np.dstack([CLEAN, CLEAN // 2, CLEAN // 3])
    bgra = np.dstack([rgb[..., ::-1].astype(np.uint16) * 16, np.full(CLEAN.shape, opaque, np.uint16)])
    np.testing.assert_array_equal(read_image(cv2.imencode(kind, bgra)[1].tobytes(), "RGB"), rgb)


@pytest.mark.parametrize("scale", [256, 257])
@pytest.mark.parametrize("dimmed", [2, 5, 20])
def test_a_dark_picture_that_was_widened_to_16_bits_stays_as_it_was(dimmed, scale):
    dark = CLEAN // dimmed
    np.testing.assert_array_equal(read_image(dark.astype(np.uint16) * scale), dark)


def test_a_dark_pgm_keeps_the_depth_that_it_states():
    dark = CLEAN // 8
    data = b"P5\n80 96\n4095\n" + np.rint(dark / 255 * 4095).astype(">u2").tobytes()
    np.testing.assert_array_equal(read_image(data), dark)


@given(arrays(np.uint16, (6, 6), elements=st.integers(0, 2**16 - 1)), st.integers(0, 10))
def test_16_bits_keep_their_order_and_at_least_the_levels_of_plain_scaling(pixels, darker):
    pixels = np.sort(pixels >> darker, axis=None).reshape(6, 6)
    read, plain = np.asarray(read_image(pixels)).astype(int), np.rint(pixels / 257)
    assert (np.diff(read.ravel()) >= 0).all() and (read >= plain).all()
    assert np.ptp(read) >= np.ptp(plain)


def white_is_zero(stored, order, bits):
    """A TIFF of these rows of packed bytes, which no library here writes at every depth."""
    body = stored.tobytes()
    tags = {256: 80, 257: 96, 258: bits, 259: 1, 262: 0, 273: 8, 278: 96, 279: len(body)}
    tags[339] = 3 if stored.dtype.kind == "f" else 1
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return header + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("kind", "white"), [("u1", 255), ("u2", 4095), ("u2", 65535), ("f4", 1)])
def test_a_tiff_whose_white_is_zero_is_no_negative(order, kind, white):
    stored = (1 - CLEAN / 255) * white
    stored = (stored if kind == "f4" else np.rint(stored)).astype(order + kind)
    data = white_is_zero(stored, order, stored.itemsize * 8)
    assert gap(data) == gap(Image.open(io.BytesIO(data))) == 0


@pytest.mark.parametrize("bits", [1, 2, 4, 12])
def test_a_packed_tiff_whose_white_is_zero_is_no_negative(bits):
    stored = np.rint((1 - CLEAN / 255) * (2**bits - 1)).astype(int)
    packed = np.packbits(stored[..., None] >> np.arange(bits)[::-1] & 1)
    assert gap(white_is_zero(packed, "<", bits)) <= 128 // (2**bits - 1)


def test_a_deep_tiff_in_planes_is_refused_rather_than_garbled():
    directory = TiffImagePlugin.ImageFileDirectory_v2()
    for tag, value in {256: 2, 257: 2, 258: (16,) * 3, 262: 2, 273: (0, 8, 16), 277: 3, 284: 2}.items():
        directory[tag] = value
    with pytest.raises(RevocaError, match="colours in planes"):
        read_image(b"II*\0\x08\0\0\0" + directory.tobytes(8) + bytes(24))


def half_hidden():
    """Pictures whose left half is CLEAN's and whose right half is transparent, in every way there is."""
    left = np.broadcast_to(np.arange(80) < 40, CLEAN.shape)
    rgba = np.dstack([CLEAN, CLEAN, CLEAN, left * np.uint8(255)])
    keyed = np.where(left, CLEAN, 1).astype(np.uint8)
    yield from {"array": rgba, "floats": rgba / 255, "uint16": rgba.astype(np.uint16) * 257}.items()
    for kind in ("PNG", "TIFF", "WEBP", "JPEG2000"):
        yield kind, encoded(Image.fromarray(rgba), kind, lossless=True, exact=True)
    yield "LA", encoded(Image.fromarray(rgba).convert("LA"), "PNG")
    yield "16-bit RGBA", cv2.imencode(".png", rgba.astype(np.uint16) * 257)[1].tobytes()
    for kind, mode, key in (("PNG", "L", 1), ("PNG", "P", 1), ("GIF", "P", 1), ("PNG", "RGB", (1, 1, 1))):
        yield f"{kind} {mode} key", encoded(Image.fromarray(keyed).convert(mode), kind, transparency=key)
    yield "16-bit key", encoded(Image.fromarray(keyed.astype(np.uint16) * 257), "PNG", transparency=257)
    deep = cv2.imencode(".png", np.dstack([keyed.astype(np.uint16) * 256] * 3))[1].tobytes()
    yield "16-bit RGB key", deep[:33] + chunk(b"tRNS", b"\1\0" * 3) + deep[33:]


@pytest.mark.parametrize("source", [pytest.param(source, id=name) for name, source in half_hidden()])
def test_what_is_transparent_is_white(source):
    pixels = np.asarray(read_image(source)).astype(int)
    assert np.abs(pixels - CLEAN)[:, :40].max() <= 1 and (pixels[:, 40:] == 255).all()


def test_the_transparent_grey_of_a_4_bit_png_is_white():
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 1, 4, 0, 0, 0, 0)) + chunk(b"tRNS", b"\0\3")
    data = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\x23")) + chunk(b"IEND", b"")
    assert np.asarray(read_image(data)).tolist() == [[34, 255]]


@given(arrays(np.uint8, (5, 5, 4)))
def test_any_alpha_is_blended_with_white(rgba):
    alpha = rgba[..., 3:] / 255
    np.testing.assert_allclose(read_image(rgba, "RGB"), rgba[..., :3] * alpha + 255 * (1 - alpha), atol=0.51)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("restarts", [0, 2])
def test_a_jpeg_is_read_without_its_end_marker_but_never_without_pixels(mode, progressive, restarts):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = Image.fromarray(np.dstack([CLEAN, CLEAN[::-1], 255 - CLEAN])[20:52, 20:44]).convert(mode)
    whole = encoded(photo, "JPEG", progressive=progressive, restart_marker_blocks=restarts, exif=exif)
    for length in (-1, -2):
        np.testing.assert_array_equal(read_image(whole[:length], "RGB"), read_image(whole, "RGB"))
    for length in range(len(whole) - 3):
        with pytest.raises(RevocaError, match="truncated"):
            read_image(whole[:length])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_pil_image_is_turned_once_and_left_as_it_was(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(Image.fromarray(STORED[6]), kind, exif=exif, **{"quality": 100} if kind == "JPEG" else {})
    mine, twin = Image.open(io.BytesIO(data)), Image.open(io.BytesIO(data))
    assert gap(mine) <= 2 and gap(mine) <= 2 and gap(read_image(mine)) <= 2
    assert (mine.tobytes(), mine.info, mine.getexif()) == (twin.tobytes(), twin.info, twin.getexif())


def test_a_pil_image_whose_file_was_closed_is_refused(tmp_path):
    Image.fromarray(CLEAN).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        pass
    with pytest.raises(RevocaError, match=r"a\.png: closed"):
        read_image(image)
