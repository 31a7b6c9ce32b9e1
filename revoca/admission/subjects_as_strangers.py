"""Lets a run's own subjects set its thresholds, where its encoder never saw them."""

from __future__ import annotations

import dataclasses
from typing import cast

import numpy as np

from revoca.pipeline.pipeline import Pipeline, by_owner
from revoca_core.data.samples import Samples
from revoca_core.encoders.encoder import Encoder
from revoca_core.protectors.units import unit_length

_LEFT_OF_A_MEAN = 0.3  # of what chance gives to the squared mean of people who were not centred together
_OUTLYING = 6  # deviations of the impostors' cosines
_AS_GENUINE = 0.75  # of the way from the impostors' cosines to the genuine ones


def under_another_name(features: np.ndarray, owners: np.ndarray, level: float | None = None) -> np.ndarray:
    """(samples,) bool: which reach a cosine of `level` with another subject. They must not set thresholds.

    The scores of one person under two names would pass for an impostor's, and lock everybody out. By default
    the level lies far beyond the impostors' cosines, and near the genuine ones too.
    """
    rows = unit_length(np.nan_to_num(unit_length(features)).reshape(len(features), -1))
    owners = np.unique(owners, return_inverse=True)[1]
    totals = np.stack([group.sum(axis=0) for group in by_owner(rows, owners)])
    cosines, others = rows @ unit_length(totals).T, owners[:, None] != np.arange(len(totals))
    if level is None and others.any():
        genuine = np.sum(rows * unit_length(totals[owners] - rows), axis=1)[np.bincount(owners)[owners] > 1]
        low, middle, high = np.quantile(cosines[others], (0.16, 0.5, 0.84))
        gap = (np.median(genuine) if len(genuine) else 1) - middle
        level = middle + max(_OUTLYING * (high - low) / 2, _AS_GENUINE * gap)
    return np.asarray((others & (cosines > (level or 1) + 1e-5)).any(axis=1))


def as_for_newcomers(pipeline: Pipeline, samples: Samples, owners: np.ndarray) -> Pipeline:
    """The pipeline to score these n people by. It is another only if their own mean was taken from them.

    Their cosines then average −1/n, and those of newcomers, who all share that mean's error, +1/n. So the
    vectors get a shift of that size.
    """
    vectors, people = pipeline.vectors(samples), owners.max() + 1
    rows = vectors[~np.isnan(vectors[..., 0])]
    squared_length = np.mean(np.sum(rows**2, axis=1))
    if people * np.sum(rows.mean(axis=0) ** 2) > _LEFT_OF_A_MEAN * squared_length:
        return pipeline
    direction = unit_length(np.random.default_rng(0).normal(size=rows.shape[1]))
    shift = (direction * np.sqrt(2 * squared_length / people)).astype(np.float32)
    return dataclasses.replace(pipeline, encoder=cast(Encoder, _Shifted(pipeline.encoder, shift)))


@dataclasses.dataclass
class _Shifted:
    encoder: Encoder
    shift: np.ndarray

    def encode(self, regions: np.ndarray) -> np.ndarray:
        return self.encoder.encode(regions) + self.shift
