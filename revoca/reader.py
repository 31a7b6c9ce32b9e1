"""From what a user has (a crop, the parts of a finger, or a photo of a hand) to a sample's regions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from revoca.decisions import NOTHING_FOUND, SEVERAL_FOUND, Retake
from revoca.picture_forms import Picture
from revoca_core.datasets import Dataset, part_folders
from revoca_core.errors import RefusedError, RevocaError
from revoca_core.image_sources import Source, describe
from revoca_core.images import is_image, read_all, read_image, resize
from revoca_core.names import quoted
from revoca_core.samples import PARTS, WHOLE, Layout, Samples
from revoca_core.scheme import SchemeRecipe

if TYPE_CHECKING:
    from roi_detector.detector import Detector

_LEAST_FOUND = 2 / 3  # of a sample's protected values
_PHOTOS_FOR_A_LAYOUT = 15


@dataclass(frozen=True)
class Reader:
    """With a `detector`, pictures are uncropped photos."""

    layout: Layout
    recipe: SchemeRecipe
    detector: Detector | None = None

    def read(self, pictures: Iterable[Picture]) -> Samples:
        """A picture with too little in it, or too much, becomes a sample with no region present."""
        return self.read_with_retakes(list(pictures))[0]

    def read_with_retakes(self, pictures: Sequence[Picture]) -> tuple[Samples, dict[int, Retake]]:
        """`read`, and by its index the reason for each sample that has no region."""
        shape = (len(pictures), self.layout.regions)
        samples = Samples(np.zeros((*shape, *self.recipe.size), np.uint8), np.zeros(shape, bool))
        retakes: dict[int, Retake] = {}

        def fill(index: int) -> None:
            try:
                for region, pixels in self._regions(pictures[index]).items():
                    samples.pixels[index, region], samples.present[index, region] = pixels, True
            except RefusedError as refusal:
                retakes[index] = Retake(refusal.reason, str(refusal))

        read_all(fill, range(len(pictures)))
        return samples, retakes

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
            raise RefusedError(
                f"lacks {', '.join(missing)}; take it again with every part in view", NOTHING_FOUND
            )
        return found

    def _fingers(self, detector: Detector, source: Source) -> list[dict[str, np.ndarray]]:
        from roi_detector.fingers import (
            cut_parts,
            group_fingers,
            one_finger,
            place_fingers,
            shows_another_hand,
        )

        image = read_image(source, "RGB")
        found = group_fingers(boxes := detector.detect(image))
        if shows_another_hand(boxes, found):
            raise RefusedError("shows more than one hand; show one alone", SEVERAL_FOUND)
        try:
            placed = place_fingers(found) if self.layout.fingers > 1 else one_finger(found)
        except RevocaError as error:
            raise RefusedError(
                str(error), SEVERAL_FOUND if len(found) > self.layout.fingers else NOTHING_FOUND
            ) from None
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
