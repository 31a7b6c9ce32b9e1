"""The statistics of SFace's vectors that ship with Revoca, and thresholds from them for any protector.

The shipped scores are those of the default BioHash. For another protector they are turned into cosines, and
synthetic pairs of vectors show what it scores at each cosine.
"""

from __future__ import annotations

import dataclasses
import json
import math
from typing import Any

import numpy as np

from revoca_core.faces.recipe import FaceRecipe
from revoca_core.faces.sface import SHIPPED
from revoca_core.metrics.site_thresholds import Margins, SiteThresholds
from revoca_core.protectors.biohash.protector import BioHash
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.population import Population
from revoca_core.protectors.protector import Protector
from revoca_core.protectors.units import unit_length
from revoca_core.storage.arrays import load_arrays

_COSINES = np.linspace(-0.3, 0.9, 25)
_TEMPLATES, _PROBES_A_COSINE = 128, 8
_LEVELS = 4000  # at which the impostors' tail is worked out


def shipped_population() -> Population:
    return Population(**load_arrays((SHIPPED / "sface_population.npz").read_bytes()))


def shipped_thresholds(protector: Protector) -> tuple[SiteThresholds, dict[str, Any]]:
    """The thresholds and the fields of `ScoreLevels`, for a protector that `follows_cosine`."""
    shipped, default = json.loads((SHIPPED / "sface_thresholds.json").read_bytes()), FaceRecipe()
    own = SiteThresholds(**shipped["calibration"], margins=Margins(**shipped["margins"]))
    if (
        type(protector) is BioHash
        and protector.settings == BioHash(bits=default.bits, rows=default.rows).settings
    ):
        return own, shipped["levels"]
    means, deviations = _scores_by_cosine(protector)

    def at(scores: Any, values: np.ndarray) -> np.ndarray:
        return np.interp(np.cos(2 * np.pi * (1 - np.array(scores)) ** 2), _COSINES, values)

    centres, spreads = at(own.levels, means), at(own.levels, deviations)
    tried = np.linspace(np.max(centres + 7 * spreads), np.min(centres - 4 * spreads), _LEVELS)
    reaching = _normal_cdf((centres - tried[:, None]) / spreads) @ np.diff(own.ranks, prepend=0)
    levels = np.interp(own.ranks, reaching, tried)

    def as_rare_as(score: float) -> float:
        return float(np.interp(score, own.levels[::-1], levels[::-1]))

    plain = dataclasses.replace(own, margins=Margins()).for_claims()
    margins = Margins(*(as_rare_as(plain + margin) - as_rare_as(plain) for margin in own.margins))
    return dataclasses.replace(own, levels=levels.tolist(), margins=margins), {
        "honest": at(shipped["levels"]["honest"], means - deviations).tolist(),
        **{name: as_rare_as(shipped["levels"][name]) for name in ("unrelated", "duplicate")},
    }


def _normal_cdf(values: np.ndarray) -> np.ndarray:
    """SciPy has it, but is too large for the server set."""
    scaled = (-values / math.sqrt(2)).ravel()
    return np.fromiter(map(math.erfc, scaled.data), float).reshape(values.shape) / 2


def _scores_by_cosine(protector: Protector) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation at each of `_COSINES`."""
    population, rng, scores = shipped_population(), np.random.default_rng(0), []
    cosines = np.repeat(_COSINES, _PROBES_A_COSINE)[:, None]
    for number, face in enumerate(population.draw(_TEMPLATES, rng)):
        others = population.draw(len(cosines), rng)
        probes = cosines * face + np.sqrt(1 - cosines**2) * unit_length(
            others - (others @ face)[:, None] * face
        )
        gallery = protector.calibration_gallery(
            Enrolled([face[None, None].astype(np.float32)], [b"%d" % number])
        )
        scores.append(gallery.score(probes[:, None].astype(np.float32)).reshape(len(_COSINES), -1))
    together = np.concatenate(scores, axis=1, dtype=float)
    return together.mean(axis=1), together.std(axis=1) + 1e-4
