"""The quality gate, which says whether a picture is good enough to enrol.

A network sends the pictures that it cannot read to one corner. A flawed probe is harmless against a good
template, but a flawed template accepts anybody whose picture has the same flaw. The gate looks at pixels
alone, so it serves every network, and can judge pictures before one is trained on them.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from revoca_core.data.samples import Samples
from revoca_core.quality.picture_statistics import TEXTURE, picture_statistics
from revoca_core.quality.texture import in_grey
from revoca_core.storage.arrays import dump_arrays, load_arrays

# What is wrong and what to change, by the names that stored gates give their flaws.
ADVICE = {
    "blurred": "blurred or too small; focus, hold still, and save it at full size",
    "negative": "a negative; save it with its own tones",
    "turned": "upside down, mirrored or on its side; turn it as the training pictures are",
    "grainy": "grainy; give it more light",
    "washed out": "too bright or too dark to show detail; correct the light, and avoid glare",
    "unevenly lit": "partly in shadow or glare; light it evenly",
    "cropped": "cropped too closely; frame it as the training pictures are",
    "unfamiliar": "unlike the pictures that the run was trained on; match their focus, light and framing",
}
MOST_REGIONS = 4000  # that a gate is fitted to
_PARDON = 1.3  # times a limit
_CLEARLY_THIS_FLAW = 0.75  # the cosine between a picture's oddity and a flaw's, from which the flaw is named


class Gate(Protocol):
    """What a run checks enrolment pictures with."""

    def objections(self, samples: Samples, owners: np.ndarray, vectors: np.ndarray) -> dict[int, str]:
        """By the index of each usable sample that may not enrol, what is wrong and what to change."""

    def dump(self) -> bytes: ...


class QualityGate(NamedTuple):
    """A Gaussian over the `picture_statistics` of good pictures, and how far from it a picture may lie.

    centres: (parts, values). whitening: (values, values). texture_whitening: that of the texture's values.
    directions: (flaws, values), the unit vectors along which `flaws` move a whitened picture.
    limits: (flaws + 2,), for the columns of `measure`. people: how many gave the good pictures.
    """

    centres: np.ndarray
    whitening: np.ndarray
    texture_whitening: np.ndarray
    directions: np.ndarray
    flaws: np.ndarray
    limits: np.ndarray
    people: np.ndarray

    def objections(self, samples: Samples, owners: np.ndarray, vectors: object = None) -> dict[int, str]:
        """A sample just over a limit is pardoned if most of its owner's pass, for they outweigh it."""
        usable = np.flatnonzero(samples.usable)
        if not len(usable):
            return {}
        chunks = (statistics_of(chunk, len(self.centres)) for chunk in samples[usable].chunks())
        measured, owners = np.vstack([self.measure(chunk) for chunk in chunks]), owners[usable]
        over = (measured > self.limits).any(axis=1)
        wider = np.append(self.limits[:-2] * _PARDON, self.limits[-2:] + np.log(_PARDON))
        outweighed = (3 * np.bincount(owners, over) <= np.bincount(owners))[owners]
        refused = np.where(outweighed, (measured > wider).any(axis=1), over)
        return {int(usable[row]): ADVICE[self._flaw_of(measured[row])] for row in np.flatnonzero(refused)}

    def passes(self, samples: Samples, owners: np.ndarray) -> np.ndarray:
        """(samples,) bool. One in which too little was found does not."""
        return samples.usable & ~np.isin(np.arange(len(samples)), list(self.objections(samples, owners)))

    def measure(self, statistics: np.ndarray) -> np.ndarray:
        """From (samples, fingers, parts, values) to (samples, flaws + 2), as means over the regions found.

        The columns are how far a sample has gone towards each flaw, and then the logarithms of its distance
        from good pictures, in texture and in everything. The distances catch flaws that the gate never met.
        """
        offsets = statistics - self.centres
        whitened, texture = offsets @ self.whitening, offsets[..., :TEXTURE] @ self.texture_whitening
        distances = [np.log(np.linalg.norm(x, axis=-1, keepdims=True) + 1e-6) for x in (texture, whitened)]
        return np.nanmean(np.concatenate([whitened @ self.directions.T, *distances], axis=-1), axis=(1, 2))

    def _flaw_of(self, measured: np.ndarray) -> str:
        """The flaw that explains most of a refused sample's oddity, if it leaves little unexplained."""
        nearest = measured[:-2].argmax()
        along, distance = measured[nearest], np.exp(measured[-1])
        rest_is_ordinary = distance**2 - along**2 < np.exp(2 * self.limits[-1])
        explains = rest_is_ordinary or along > _CLEARLY_THIS_FLAW * distance
        return str(self.flaws[nearest]) if explains and along > self.limits[nearest] else "unfamiliar"

    def dump(self) -> bytes:
        return dump_arrays(self._asdict())

    @classmethod
    def load(cls, data: bytes) -> QualityGate:
        return cls(**load_arrays(data))


def statistics_of(samples: Samples, parts: int) -> np.ndarray:
    """(samples, fingers, parts, values), NaN where a region is missing. Every sample must be usable."""
    found = picture_statistics(in_grey(samples.pixels[samples.present]))
    statistics = np.full((*samples.present.shape, found.shape[1]), np.nan, np.float32)
    statistics[samples.present] = found
    return statistics.reshape(len(samples), -1, parts, found.shape[1])
