"""Reads images of every form as upright 8-bit pictures."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
from PIL import Image

from revoca_core.errors import ImageError, InputError
from revoca_core.images.formats import SUFFIXES, decode, view
from revoca_core.images.pixels import from_array
from revoca_core.images.sources import Received, Source, describe, open_encoded, receive
from revoca_core.process.threads import cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def is_image(path: Path) -> bool:
    """Whether the name is an image's. Hidden files, such as macOS's `._*`, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def read_image(source: Source, mode: str = "L") -> Image.Image:
    """The image as a viewer shows it, upright and on white, in Pillow's mode "L" (grey) or "RGB"."""
    source = receive(source)
    name, content = describe(source), source.content if isinstance(source, Received) else source
    if isinstance(content, np.ndarray):
        image = from_array(content, name)
    elif isinstance(content, Image.Image):
        image = view(content, name)
    else:
        with open_encoded(cast(str | os.PathLike[str] | bytes, content)) as file:
            image = decode(file, name)
    if image.mode != mode or isinstance(content, Image.Image | np.ndarray):
        image = image.convert(mode)  # always a copy, so a caller's pixels are left alone
    image.info = {}  # or the upright image would be turned again when it is handed back in
    return image


def resize(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """The image at (height, width), antialiased, as uint8."""
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))


def read_all(read: Callable[[_Item], _Result], sources: Iterable[_Item]) -> list[_Result]:
    """`read` of every source, in threads. One error lists every source that could not be read."""

    def attempt(source: _Item) -> _Result | InputError:
        try:
            return read(source)
        except InputError as error:
            return error

    items = list(sources)
    if len(items) == 1:
        return [read(items[0])]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(cores(len(items)), 8)) as pool:
        outcomes = list(pool.map(attempt, items))
    errors = [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]
    if errors:
        raise ImageError((f"{len(errors)} images cannot be used: " * (len(errors) > 1)) + " | ".join(errors))
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]


def check_images(paths: Iterable[Path]) -> None:
    """Decodes every file and keeps nothing, so that a bad one is found before training and not after."""
    read_all(lambda path: read_image(path).size, paths)
