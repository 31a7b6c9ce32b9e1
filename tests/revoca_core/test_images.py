import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from revoca.synthetic.faces import draw_face
from revoca_core.errors import RevocaError
from revoca_core.images import read_all, read_image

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


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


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
        read_image(Image.fromarray(CLEAN))


def test_odd_metadata_does_not_stop_a_photo_from_turning():
    resolution_as_text, orientation = (0x011A, 2, 3, b"72\0\0"), (0x0112, 3, 1, b"\6\0\0\0")
    entries = b"".join(struct.pack("<HHI4s", *entry) for entry in (orientation, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + entries + bytes(4)
    assert gap(encoded(Image.fromarray(STORED[6]), "JPEG", exif=exif, quality=100)) <= 2


def test_heic_is_refused_by_name():
    with pytest.raises(RevocaError, match=r"HEIC.*export it as JPEG"):
        read_image(b"\0\0\0\x18ftypheic" + bytes(40))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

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
