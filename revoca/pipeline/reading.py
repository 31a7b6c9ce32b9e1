"""From pictures to samples, through a finder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from revoca.pipeline.decisions import Retake
from revoca_core.data.datasets import Dataset, part_folders
from revoca_core.data.samples import VECTOR, WHOLE, Layout, Samples
from revoca_core.errors import InputError, RefusedError
from revoca_core.finders.finder import NOTHING_FOUND, Finder
from revoca_core.images.pictures import Picture
from revoca_core.images.reading import is_image, read_all
from revoca_core.images.sources import Source, describe
from revoca_core.names import quoted

_LEAST_FOUND = 2 / 3  # of a sample's units


def read_samples(finder: Finder, pictures: Iterable[Picture]) -> Samples:
    """A picture with too little in it, or too much, becomes a sample with no region present."""
    return read_with_retakes(finder, list(pictures))[0]


def read_with_retakes(finder: Finder, pictures: Sequence[Picture]) -> tuple[Samples, dict[int, Retake]]:
    """`read_samples`, and by its index the reason for each sample that has no region."""
    shape = (len(pictures), finder.layout.regions)
    samples = Samples(np.zeros((*shape, *finder.shape), np.uint8), np.zeros(shape, bool))
    retakes: dict[int, Retake] = {}

    def fill(index: int) -> None:
        try:
            regions = finder.find(_by_part(pictures[index], finder.takes))
            _require_enough(present := [region is not None for region in regions], finder.layout)
        except RefusedError as refusal:
            retakes[index] = Retake(refusal.reason, str(refusal))
        else:
            samples.present[index] = present
            samples.pixels[index, present] = [region for region in regions if region is not None]

    read_all(fill, range(len(pictures)))
    return samples, retakes


def require_same_parts(finder: Finder, dataset: Dataset) -> None:
    """Refuses a data set whose samples are of other parts than the finder takes."""
    if not set(dataset.parts) <= set(finder.takes):
        found, wanted = (
            "one image a sample" if parts == (WHOLE,) else f"the part folders {', '.join(parts)}"
            for parts in (dataset.parts, finder.takes)
        )
        raise InputError(f"{dataset.root}: has {found}, but the run takes {wanted}; name such a folder")
    if dataset.parts == (VECTOR,):  # all are of one length, so the first speaks for them
        read_samples(finder, [dataset.samples[0].picture])


def _require_enough(present: list[bool], layout: Layout) -> None:
    if np.reshape(present, (layout.units, -1)).all(axis=1).mean() < _LEAST_FOUND:
        missing = [
            f"the {layout.parts[part]}" + (f" of finger {finger + 1}" if layout.fingers > 1 else "")
            for finger, part in np.argwhere(~np.reshape(present, (layout.fingers, -1)))
        ]
        raise RefusedError(
            f"lacks {', '.join(missing)}; take it again with every part in view", NOTHING_FOUND
        )


def _by_part(picture: Picture, parts: tuple[str, ...]) -> Mapping[str, Source]:
    """One part's file in DIR/PART/... stands for all of that finger's."""
    if isinstance(picture, Mapping):
        if not picture or not set(picture) <= set(parts):
            given = ", ".join(map(quoted, picture)) or "nothing"
            raise InputError(f"this run takes {', '.join(parts)}; got {given}")
        return picture
    return {parts[0]: picture} if len(parts) == 1 else _siblings(picture, parts)


def _siblings(source: Source, parts: tuple[str, ...]) -> dict[str, Source]:
    path = Path(source).absolute() if isinstance(source, str | os.PathLike) else Path()
    base = next((folder for folder in path.parents if folder.name.lower() in parts), None)
    if base is None:
        raise InputError(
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
