"""The forms in which a caller hands over an image: what each is called, and how its bytes are got."""

from __future__ import annotations

import contextlib
import io
import os
import re
import stat
from dataclasses import dataclass, field
from typing import IO, TypeAlias

import numpy as np
from PIL import Image

from revoca_core.errors import ImageError
from revoca_core.names import may_be_picture

MAX_STREAM_BYTES = 256_000_000

_DATA_URL = re.compile(r"\s*data:([\w.+-]+/[\w.+-]+)?(;[^,]*)?,", re.IGNORECASE)
# Even where a real file is behind such a path, the next process finds another one there.
_DESCRIPTOR = re.compile(r"/dev/stdin$|/dev/fd/|/proc/[^/]+/fd/")
# One line of wrapped base64, as a shell splits it.
_PIECE_OF_PICTURE = re.compile(r"^[A-Za-z0-9+/=]{60,}$")


@dataclass(frozen=True)
class Received:
    """An image that has no file to go back to, kept in memory under the name of where it came from."""

    name: str
    content: bytes | Image.Image | np.ndarray = field(repr=False)


Source: TypeAlias = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | np.ndarray | Image.Image | IO[bytes] | Received
)


def is_source(value: object) -> bool:
    """Whether this is one image. Most kinds can be iterated too, as rows, characters or lines."""
    kinds = str | os.PathLike | bytes | bytearray | memoryview | np.ndarray | Image.Image | Received
    return isinstance(value, kinds) or hasattr(value, "read")


def describe(source: Source) -> str:
    """The name of an image in results and messages. It never holds the picture."""
    if isinstance(source, Received):
        return source.name
    if isinstance(source, np.ndarray):
        return f"<array {'x'.join(map(str, source.shape))}>"
    if isinstance(source, bytes | bytearray | memoryview):
        return f"<{memoryview(source).nbytes} bytes>"
    if isinstance(source, Image.Image):
        path = getattr(source, "filename", "")
        return describe(os.fsdecode(path)) if path else f"<PIL image {source.height}x{source.width}>"
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None)
        return describe(name) if isinstance(name, str) else f"<{type(source).__name__}>"
    text = os.fsdecode(source)
    if _DATA_URL.match(text):
        return f"<data URL of {len(text)} characters>"
    hidden = (may_be_picture(text) or _PIECE_OF_PICTURE.search(text)) and not os.path.lexists(text)
    return f"<text of {len(text)} characters>" if hidden else text


def receive(source: Source) -> Source:
    """The source in a form that can be read again: a file object, a pipe or a data URL is read now."""
    if not is_source(source):
        raise ImageError(
            f"a {type(source).__name__} is not read as an image; pass a path, bytes, an array, a PIL image, "
            "a file object or a data URL"
        )
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if isinstance(source, bytes | np.ndarray | Image.Image | Received):
        return source
    name = describe(source)
    if not isinstance(source, str | os.PathLike):
        return Received(name, read_stream(source, name))
    if isinstance(source, str) and _DATA_URL.match(source):
        return Received(name, _data_url_content(source, name))
    if not _is_pipe(source):
        return source
    with open_encoded(source) as pipe:
        return Received(name, read_stream(pipe, name))


def open_encoded(source: str | os.PathLike[str] | bytes) -> IO[bytes]:
    """The content of a path, or bytes, as an open file."""
    try:
        return io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")
    except (OSError, ValueError) as error:
        name, cause = describe(source), getattr(error, "strerror", "not a path")
        other_forms = "" if name == os.fsdecode(source) else ", or its content as bytes or a data URL"
        raise ImageError(f"{name}: {cause}; give the path of an image file{other_forms}") from None


def read_stream(file: IO[bytes], name: str) -> bytes:
    """All that a file object holds, up to MAX_STREAM_BYTES."""
    content = io.BytesIO()
    # From the start, as Pillow reads: a buffer that an image was just saved to stands at its end.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        file.seek(0)
    try:
        while (piece := file.read(2**20)) != b"":
            content.write(piece)
            if content.tell() > MAX_STREAM_BYTES:
                raise ImageError(f"{name}: over {MAX_STREAM_BYTES // 10**6} MB; give one image, scaled down")
    except (TypeError, UnicodeDecodeError):
        raise ImageError(f"{name}: does not give bytes; pass a file that is open in binary mode") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "closed, or not open for reading"
        raise ImageError(f"{name}: {cause}; pass a file that can be read") from None
    if not content.tell():
        raise ImageError(f"{name}: empty, or read already; send one image through it")
    return content.getvalue()


def _is_pipe(path: str | os.PathLike[str]) -> bool:
    try:
        mode = os.stat(path).st_mode  # noqa: PTH116
    except (OSError, ValueError):  # reported when it is opened, together with the call's other bad files
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or bool(_DESCRIPTOR.match(os.fsdecode(path)))


def _data_url_content(url: str, name: str) -> bytes:
    from urllib.request import DataHandler, Request

    try:
        return bytes(DataHandler().data_open(Request(url.strip())).read())
    except ValueError:
        raise ImageError(f"{name}: cut short or not valid base64; send the whole URL") from None
