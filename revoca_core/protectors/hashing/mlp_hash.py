"""MLP-Hash: the features pass through a perceptron with random weights, and its outputs become bits.

Otroshi Shahreza, Krivokuća Hahn and Marcel, "MLP-Hash: protecting face templates via hashing of randomized
multi-layer perceptron", 2022.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from revoca_core.crypto.streams import uniform
from revoca_core.protectors.hashing.protector import HashProtector
from revoca_core.protectors.hashing.transform import FEWEST_CHECKED, Transform, gram_schmidt, remembered
from revoca_core.protectors.units import unit_length

Layers: TypeAlias = Sequence[np.ndarray]

# For each step of the descent, its length and the noise that is added, both beside features of length 1.
_SCHEDULE = np.array([np.geomspace(0.7, 0.1, 30), np.linspace(0.9, 0.5, 30)], np.float32).T
_NOISY_COPIES = 4
_SHARPNESS = 8


class RandomPerceptron(Transform):
    """A key is the weights of layers of these `widths`, each made orthonormal by Gram-Schmidt."""

    shortlist = FEWEST_CHECKED  # each costs a key

    def __init__(self, widths: Sequence[int]) -> None:
        self.size, shapes = widths[-1] // 8, list(itertools.pairwise(widths))

        def key(token: bytes) -> Layers:
            return [_orthonormal(uniform(token, f"layer {n}", shape)) for n, shape in enumerate(shapes)]

        self._key = remembered(key, sum(inputs * outputs for inputs, outputs in shapes))

    def keys(self, tokens: Sequence[bytes]) -> list[Layers]:
        return [self._key(token) for token in tokens]

    def hash(self, features: np.ndarray, keys: Sequence[Layers]) -> np.ndarray:
        """A bit says whether an output lies above the mean of all outputs."""
        outputs = np.stack([np.maximum(_sums(features, layers)[-1], 0) for layers in keys], axis=1)
        return np.packbits(outputs > outputs.mean(axis=-1, keepdims=True), axis=-1)

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The share of equal bits."""
        return 1 - np.bitwise_count(first ^ second).sum(axis=-1, dtype=np.float32) / (8 * self.size)

    def carry_back(self, hashes: np.ndarray, keys: Sequence[Layers]) -> np.ndarray:
        return np.stack([_descend(*pair) for pair in zip(np.unpackbits(hashes, axis=-1), keys, strict=True)])


@dataclass(frozen=True, kw_only=True)
class MlpHash(HashProtector):
    bits: int = 512
    hidden_layers: int = 3
    widening: int = 2  # a hidden layer is so many times as long as the features

    def __post_init__(self) -> None:
        self.require("bits", range(8, 8192 + 1, 8))
        self.require("hidden_layers", range(1, 8 + 1))
        self.require("widening", range(1, 8 + 1))

    def transform(self) -> RandomPerceptron:
        return RandomPerceptron([self.length, *[self.widening * self.length] * self.hidden_layers, self.bits])


def _orthonormal(weights: np.ndarray) -> np.ndarray:
    """The rows, or the columns where those are fewer."""
    rows, columns = weights.shape
    return (gram_schmidt(weights) if rows <= columns else gram_schmidt(weights.T).T).astype(np.float32)


def _sums(features: np.ndarray, layers: Layers) -> list[np.ndarray]:
    """Each layer's outputs before its ReLU."""
    sums = [features @ layers[0]]
    for weights in layers[1:]:
        sums.append(np.maximum(sums[-1], 0) @ weights)
    return sums


def _descend(bits: np.ndarray, layers: Layers) -> np.ndarray:
    """Gradient descent on the bits' cross-entropy. Noise smooths the ReLUs, whose kinks would trap it."""
    features, rng = np.zeros(len(layers[0]), np.float32), np.random.default_rng(0)
    for step, noise in _SCHEDULE:
        scatter = unit_length(rng.standard_normal((_NOISY_COPIES, len(features)), np.float32))
        *hidden, last = _sums(np.sqrt(1 - noise**2) * features + noise * scatter, layers)
        margins = (last - np.maximum(last, 0).mean(axis=1, keepdims=True)) / (last.std() + 1e-12)
        gradient = bits - (1 + np.tanh(_SHARPNESS * margins).mean(axis=0)) / 2
        for weights, sums in zip(layers[:0:-1], reversed(hidden), strict=True):
            gradient = (gradient @ weights.T) * (sums > 0)
        features = unit_length(features + step * unit_length(layers[0] @ gradient.mean(axis=0)))
    return features
