"""What a caller may pass as a picture, or as several."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import TypeAlias, cast

import numpy as np
from PIL import Image

from revoca_core.errors import InputError
from revoca_core.images.reading import read_image
from revoca_core.images.sources import Received, Source, describe, is_source, receive

# One image, or the images of a finger's parts by name.
Picture: TypeAlias = Source | Mapping[str, Source]
Pictures: TypeAlias = Picture | Iterable[Picture]


def picture_list(pictures: Pictures) -> list[Picture]:
    """A picture, or any iterable of pictures, as a list whose members can be read again and again.

    Paths of real files stay as they are. File objects, pipes and data URLs become `Received`.
    """
    return [_kept_picture(picture) for picture in _each(pictures)]


def one_picture(picture: Pictures) -> Picture:
    """`picture_list` for a call that judges one picture."""
    pictures = picture_list(itertools.islice(_each(picture), 2))
    if len(pictures) != 1:
        raise InputError(
            f"this call takes one image, and got {'several' if pictures else 'none'}; call it for each, or "
            "use verify_each or identify_each"
        )
    return pictures[0]


def name_of(picture: Picture) -> str:
    return describe(next(iter(picture.values()), b"") if isinstance(picture, Mapping) else picture)


def _each(pictures: Pictures) -> Iterable[Picture]:
    several = isinstance(pictures, Iterable) and not isinstance(pictures, Mapping) and not is_source(pictures)
    return cast(Iterable[Picture], pictures if several else [pictures])


def _kept_picture(picture: Picture) -> Picture:
    if isinstance(picture, Mapping):
        return {part: _kept_source(source) for part, source in picture.items()}
    return _kept_source(picture)


def _kept_source(source: Source) -> Source:
    """A generator may close what it has yielded, or fill it with the next frame, so this takes a copy."""
    if isinstance(source, Image.Image):
        return Received(describe(source), read_image(source, "RGB"))
    return source.copy() if isinstance(source, np.ndarray) else receive(source)
