"""From what a user has (a crop, the parts of a finger, or a photo of a hand) to a sample's regions."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
from PIL import Image

from revoca_core.datasets import Dataset, part_folders
from revoca_core.errors import RevocaError
from revoca_core.image_sources import Received, Source, describe, is_source, receive
from revoca_core.images import is_image, read_all, read_image, resize
from revoca_core.names import quoted
from revoca_core.samples import PARTS, WHOLE, Layout, Samples
from revoca_core.scheme import SchemeRecipe

if TYPE_CHECKING:
    from roi_detector.detector import Detector

# One image, or the images of a finger's parts by name.
Picture: TypeAlias = Source | Mapping[str, Source]
Pictures: TypeAlias = Picture | Iterable[Picture]

_LEAST_FOUND = 2 / 3  # of a sample's protected values
_PHOTOS_FOR_A_LAYOUT = 15


class TooLittleFoundError(RevocaError):
    """The picture can be read, but too few of its regions are there."""


def picture_list(pictures: Pictures) -> list[Picture]:
    """A picture, or any iterable of pictures, as a list whose members can be read again and again.

    Paths of real files stay as they are. File objects, pipes and data URLs become `Received`.
    """
    return [_kept_picture(picture) for picture in _each(pictures)]


def one_picture(picture: Pictures) -> Picture:
    """`picture_list` for a call that judges one picture."""
    pictures = picture_list(itertools.islice(_each(picture), 2))
    if len(pictures) != 1:
        raise RevocaError(
            f"this call takes one image, and got {'several' if pictures else 'none'}; call it for each, or "
            "use verify_each or identify_each"
        )
    return pictures[0]


def name_of(picture: Picture) -> str:
    return describe(next(iter(picture.values()), b"") if isinstance(picture, Mapping) else picture)


@dataclass(frozen=True)
class Reader:
    """With a `detector`, pictures are uncropped photos."""

    layout: Layout
    recipe: SchemeRecipe
    detector: Detector | None = None

    def read(self, pictures: Iterable[Picture], *, strict: bool = True) -> Samples:
        """Unless `strict`, a picture with too little in it becomes a sample with no region present."""
        pictures = list(pictures)
        shape = (len(pictures), self.layout.regions)
        samples = Samples(np.zeros((*shape, *self.recipe.size), np.uint8), np.zeros(shape, bool))

        def fill(index: int) -> None:
            try:
                for region, pixels in self._regions(pictures[index]).items():
                    samples.pixels[index, region], samples.present[index, region] = pixels, True
            except TooLittleFoundError:
                if strict:
                    raise

        read_all(fill, range(len(pictures)))
        return samples

    @property
    def takes(self) -> tuple[str, ...]:
        """The parts that a picture may be given as."""
        return (WHOLE,) if self.detector else self.layout.parts

    def admit(self, dataset: Dataset) -> None:
        """Refuses a data set whose samples are of other parts than the run's."""
        if not set(dataset.parts) <= set(self.takes):
            found, wanted = (
                "one image a sample" if parts == (WHOLE,) else f"the part folders {', '.join(parts)}"
                for parts in (dataset.parts, self.takes)
            )
            raise RevocaError(f"{dataset.root}: has {found}, but the run takes {wanted}; name such a folder")

    def files(self, picture: Picture) -> Mapping[str, Source]:
        """The picture's sources by part. One part's file in DIR/PART/... stands for all of that finger's."""
        parts = self.takes
        if isinstance(picture, Mapping):
            if not picture or not set(picture) <= set(parts):
                given = ", ".join(map(quoted, picture)) or "nothing"
                raise RevocaError(f"this run takes {', '.join(parts)}; got {given}")
            return picture
        return {parts[0]: picture} if len(parts) == 1 else _siblings(picture, parts)

    def _regions(self, picture: Picture) -> dict[int, np.ndarray]:
        files, parts = self.files(picture), self.layout.parts
        if self.detector:
            fingers = self._fingers(self.detector, files[WHOLE])
        else:
            fingers = [{part: resize(read_image(source), self.recipe.size) for part, source in files.items()}]
        regions = [finger.get(part) for finger in fingers for part in parts]
        found = {region: pixels for region, pixels in enumerate(regions) if pixels is not None}
        whole = np.isin(np.arange(len(regions)), list(found)).reshape(-1, self.recipe.summed(self.layout))
        if whole.all(axis=1).mean() < _LEAST_FOUND:
            missing = [
                f"the {part}" + (f" of finger {place}" if len(fingers) > 1 else "")
                for place, finger in enumerate(fingers, 1)
                for part in parts
                if part not in finger
            ]
            raise TooLittleFoundError(f"{name_of(picture)}: lacks {', '.join(missing)}; take the photo again")
        return found

    def _fingers(self, detector: Detector, source: Source) -> list[dict[str, np.ndarray]]:
        from roi_detector.fingers import cut_parts, group_fingers, one_finger, place_fingers

        image = read_image(source, "RGB")
        found = group_fingers(detector.detect(image))
        try:
            placed = place_fingers(found) if self.layout.fingers > 1 else one_finger(found)
        except RevocaError as error:
            raise TooLittleFoundError(f"{describe(source)}: {error}") from None
        return [cut_parts(image, finger, self.recipe.size) if finger else {} for finger in placed]


def photo_layout(detector: Detector, photos: list[Path]) -> Layout:
    """Whether these photos show whole hands or single fingers, going by some of them."""
    from roi_detector.fingers import group_fingers, places_for

    if not {"major", "minor"} <= set(detector.classes):
        raise RevocaError(
            f"--detector: finds {', '.join(detector.classes)}, but fingers need major and minor"
        )
    some = photos[:: -(-len(photos) // _PHOTOS_FOR_A_LAYOUT)]
    counts = read_all(lambda photo: len(group_fingers(detector.detect(read_image(photo, "RGB")))), some)
    return Layout(places_for(counts), tuple(p for p in PARTS if p in detector.classes))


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


def _siblings(source: Source, parts: tuple[str, ...]) -> dict[str, Source]:
    path = Path(source).absolute() if isinstance(source, str | os.PathLike) else Path()
    base = next((folder for folder in path.parents if folder.name.lower() in parts), None)
    if base is None:
        raise RevocaError(
            f"{describe(source)}: this run takes the parts {', '.join(parts)}; name a file in "
            f"DIR/{parts[0]}/ whose other parts lie beside it, or in Python pass a dict of the parts"
        )
    found: dict[str, Source] = {}
    for part, home in part_folders(folder.name for folder in base.parent.iterdir()).items():
        folder = base.with_name(home) / path.parent.relative_to(base)
        twins = (file for file in sorted(folder.glob("*")) if file.stem == path.stem and is_image(file))
        if part in parts and (twin := path if home == base.name else next(twins, None)):
            found[part] = twin
    return found
