"""Made-up training pictures: splices of two samples of one subject, borrowed light, and clutter of nobody."""

from __future__ import annotations

import cv2
import numpy as np

from dse_tf.recipe import DseRecipe
from dse_tf.relighting import Donors, relit

_POOL = 512  # of masks, and of pictures of clutter


class Composites:
    """images: (samples, height, width) uint8. owners: (samples,). Nobody is one past the last owner."""

    def __init__(self, recipe: DseRecipe, images: np.ndarray, owners: np.ndarray, seed: int) -> None:
        self._images, self._owners = images, owners
        self._shares, self._relit = (recipe.spliced, recipe.clutter), recipe.relit
        self._by_owner, self._counts = np.argsort(owners, kind="stable"), np.bincount(owners)
        self._starts = np.cumsum(self._counts) - self._counts
        rng = np.random.default_rng(seed)
        self._masks = _halves(images.shape[1:], rng)
        self._clutter = np.stack([_clutter(images[rng.integers(len(images))], rng) for _ in range(_POOL)])
        self._donors = Donors(images, owners, rng)

    def __call__(self, samples: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The float32 pictures that stand for these samples, and whom each shows."""
        pixels, owners = self._images[samples].astype(np.float32), self._owners[samples]
        kinds = np.searchsorted(np.cumsum(self._shares), rng.random(len(samples)), "right")
        spliced, cluttered = kinds == 0, kinds == 1

        others = self._partners(samples, rng)[spliced]
        pixels[spliced] += (self._images[others] - pixels[spliced]) * rng.choice(self._masks, len(others))
        pixels[cluttered] = rng.choice(self._clutter, cluttered.sum())
        owners[cluttered] = len(self._counts)

        lit = rng.random(len(samples)) < self._relit
        donors = self._donors(samples[lit], rng)
        pixels[lit] = relit(pixels[lit], self._images[donors], self._images[self._partners(donors, rng)], rng)
        return pixels, owners

    def _partners(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each sample, any sample of its subject."""
        owners = self._owners[samples]
        return self._by_owner[self._starts[owners] + rng.integers(self._counts[owners])]


def _halves(size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Masks in 0..1, each with a soft straight edge that passes near the centre."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in size), indexing="ij")
    angle, offset = rng.uniform(0, 2 * np.pi, (_POOL, 1, 1)), rng.uniform(-0.15, 0.15, (_POOL, 1, 1))
    return np.clip(0.5 + 3 * (np.cos(angle) * y + np.sin(angle) * x + offset), 0, 1).astype(np.float32)


def _clutter(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise of some grain, overlapping shapes, or an enlarged piece of a face on its side."""
    kind, side = rng.integers(3), min(face.shape)
    if kind == 0:
        picture = rng.integers(0, 256, np.exp(rng.uniform(1, np.log(side), 2)).astype(int), np.uint8)
    elif kind == 1:
        picture = np.full((side, side), rng.integers(256), np.uint8)
        for _ in range(rng.integers(2, 60)):
            centre, axes = rng.uniform(0, side, 2).tolist(), rng.exponential(side / 4, 2).tolist()
            cv2.ellipse(picture, (centre, axes, rng.uniform(0, 180)), (rng.uniform(0, 255),), -1, cv2.LINE_AA)
    else:
        top, left = rng.integers(side // 3, size=2)
        picture = np.rot90(
            face[top : top + 2 * side // 3, left : left + 2 * side // 3], int(rng.integers(1, 4))
        )
    return cv2.resize(np.ascontiguousarray(picture), face.shape[::-1], interpolation=cv2.INTER_CUBIC)
