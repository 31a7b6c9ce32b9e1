"""The people of each data set, and their photos' vectors, which are made once."""

from __future__ import annotations

import hashlib
import itertools
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from support.photo_flaws import Flaw

from revoca.pipeline.pipeline import Pipeline
from revoca_core.data.datasets import scan
from revoca_core.data.samples import WHOLE, Layout
from revoca_core.faces import sface
from revoca_core.faces.finder import find_faces
from revoca_core.faces.model_files import SFACE, read_model
from revoca_core.faces.recipe import FaceRecipe
from revoca_core.faces.sface_conversion import convert_sface
from revoca_core.images.reading import read_image
from revoca_core.protectors.biohash.protector import BioHash

People = dict[str, list[Path]]

SHOTS = 3
MOST_PHOTOS = 13  # of a person in LFW, where a few have hundreds


@dataclass
class Photos:
    """With `tuning`, LFW is the half of its people that settings are chosen on, and else the other half."""

    data: Path
    work: Path
    tuning: bool
    deepface_python: str | None = None
    protector: str = "biohash"
    door_sets: list[str] | None = None

    @cached_property
    def pipeline(self) -> Pipeline:
        """That of a default run."""
        recipe = FaceRecipe()
        protector = BioHash(
            layout=Layout(), length=sface.LENGTH, run_token=b"", bits=recipe.bits, rows=recipe.rows
        )
        encoder = sface.sface_encoder(convert_sface(read_model(SFACE, None)))
        return Pipeline(find_faces(None, sface.SHAPE), encoder, protector)

    @cached_property
    def lfw(self) -> People:
        return {
            name: photos[:MOST_PHOTOS]
            for name, photos in _people(self.data / "lfw/photos").items()
            if (hashlib.sha1(name.encode()).digest()[0] < 128) == self.tuning
        }

    @cached_property
    def triples(self) -> People:
        """Three photos of everybody in LFW who has so many."""
        return {name: photos[:SHOTS] for name, photos in self.lfw.items() if len(photos) >= SHOTS}

    def sets(self) -> dict[str, People]:
        if self.tuning:  # the others are reported whole, so they have no say in any setting
            return {"LFW": self.lfw}
        yale = _people(self.data / "yaleb")
        front = {name: list(filter(_lit_from_the_front, photos)) for name, photos in yale.items()}
        return {
            "LFW": self.lfw,
            "ORL": _people(self.data / "orl"),
            "Yale B": front,
            "Yale B, any light": yale,
        }

    def vectors(self, name: str, people: People, flaw: Flaw | None = None) -> np.ndarray:
        """(photos, 1, 128), NaN where the finder refuses. They are kept in the work folder under `name`."""
        kept = self.work / f"face-vectors/{'tuning' if self.tuning else 'report'}/{name}.npy"
        if not kept.exists():
            paths, found = flat(people), []
            for start in range(0, len(paths), 256):
                some = paths[start : start + 256]
                pictures = [flaw(np.asarray(read_image(path, "RGB"))) for path in some] if flaw else some
                found.append(self.pipeline.vectors(self.pipeline.read(pictures)))
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.save(kept, np.concatenate(found))
        return np.load(kept)


def flat(people: People) -> list[Path]:
    return list(itertools.chain(*people.values()))


def owners_in(people: People) -> np.ndarray:
    return np.repeat(np.arange(len(people)), [len(photos) for photos in people.values()])


def _people(folder: Path) -> People:
    groups = itertools.groupby(scan(folder).samples, lambda sample: sample.subject)
    return {name: [sample.files[WHOLE] for sample in group] for name, group in groups}


def _lit_from_the_front(photo: Path) -> bool:
    azimuth, elevation = map(int, re.findall(r"[AE][+-](\d+)", photo.name))
    return azimuth <= 25 and elevation <= 20
