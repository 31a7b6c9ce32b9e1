"""The interface behind which every scheme stands. Nothing here imports Keras.

Vectors are an encoder's outputs for samples: (samples, regions, ...) float32, NaN for a missing region.
Scores are (probes, subjects) float32, higher for more alike; those that decide are never below 0.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from revoca_core.recipe import Recipe

if TYPE_CHECKING:
    import keras

    from revoca_core.samples import Layout, Samples
    from revoca_core.training import Task


@dataclass(frozen=True, kw_only=True)
class SchemeRecipe(Recipe):
    """What every scheme's recipe holds."""

    bits: int
    size: tuple[int, int]  # images are resized to this height and width
    prepare: Callable[[Any], keras.Layer]  # from the recipe to a layer that takes pixels in 0..255
    network: Callable[..., keras.Model]
    filters: tuple[int, ...]  # of the network's convolutions
    units: tuple[int, ...]  # of its dense layers
    dropout: float = 0.0
    contrast: tuple[float, float, float]  # gamma, blur and window of the default preparation
    min_epoch: int = 0  # an epoch has at least this many examples, so that small sets train long enough
    calibrate: bool = False  # whether training ends by setting the thresholds
    folds: int = 2  # each calibration network goes without one subject in this many

    # Augmentation inside the graph: see `RandomDistortion`.
    rotation: float = 0.0
    scale: float = 0.0
    shift: tuple[float, float] = (0.0, 0.0)
    warp: float = 0.0
    gain: float = 0.0
    noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("bits", 8 <= self.bits <= 8192 and self.bits % 8 == 0, "a multiple of 8, up to 8192")
        self.require("size", len(self.size) == 2 and min(self.size) >= 16, "a height and a width from 16")
        self.require("contrast", len(self.contrast) == 3 and min(self.contrast) > 0, "3 numbers above 0")
        for name in ("filters", "units"):
            self.require(name, min(getattr(self, name), default=0) > 0, "one or more numbers above 0")
        self.require("dropout", 0 <= self.dropout < 1, "from 0 to below 1")
        self.require("shift", len(self.shift) == 2, "two shares, of the height and of the width")
        self.require("folds", self.folds >= 2, "2 or more")

    def summed(self, layout: Layout) -> int:
        """How many consecutive regions go into one protected value, which needs them all."""
        return 1

    def distortion(self) -> dict[str, Any]:
        """The arguments of `RandomDistortion`; none where the recipe has no such augmentation."""
        values = {name: getattr(self, name) for name in ("rotation", "scale", "warp", "gain", "noise")}
        return {**values, "shift": self.shift} if any([*values.values(), *self.shift]) else {}


@dataclass(frozen=True)
class TrainingSet:
    """Enrolment samples, with each one's subject as an index into `tokens`."""

    samples: Samples
    owners: np.ndarray
    tokens: Sequence[bytes]
    layout: Layout
    seed: int

    def only(self, kept: np.ndarray) -> TrainingSet:
        """The samples where `kept` is true, and the subjects who have any, numbered afresh."""
        subjects, owners = np.unique(self.owners[kept], return_inverse=True)
        return TrainingSet(
            self.samples[kept], owners, [self.tokens[s] for s in subjects], self.layout, self.seed
        )


@dataclass(frozen=True)
class Leak:
    """What someone with the folder and the key gets back: a figure from 0 to 1, and what it means."""

    name: str
    value: float
    meaning: str


class Gallery(Protocol):
    """Enrolled templates, ready to be compared."""

    def score(self, vectors: np.ndarray) -> np.ndarray:
        """The scores by which `verify` and `identify` decide."""

    def score_remotely(self, ask: Ask, present: np.ndarray) -> np.ndarray:
        """The same scores for one sample, from the protected values that a server returns."""


# Sends these regions of the sample in hand to a server, with further inputs, and returns its outputs.
Ask = Callable[["np.ndarray", Mapping[str, "np.ndarray"]], Mapping[str, "np.ndarray"]]


class Protector(Protocol):
    """Makes templates from vectors and scores vectors against templates, in plain numpy."""

    def enrol(self, vectors: np.ndarray | None, token: bytes) -> bytes:
        """One subject's template. A scheme that retrains gets no vectors: its network holds the link."""

    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> Gallery:
        """These subjects' templates, each with its token."""

    def compare(self, presented: bytes, stored: bytes) -> float:
        """The score that a template would get if it were presented in place of a hashed probe."""


class Conditions(Protocol):
    """From probes' vectors and their owners (-1 for a stranger) to each condition's scores.

    A condition may give several rows for each probe, as (probes, rows, subjects), and NaN for no score.
    `deciding` names the condition by which `verify` decides, and dividing it by `unit` gives that score.
    """

    deciding: str
    unit: int

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]: ...


class Scheme(Protocol):
    """A way to protect templates. To add one, write a package and register it in `revoca.schemes`."""

    name: str
    title: str
    recipes: Mapping[str, Any]
    split: str  # the paper's: "random" or "first"
    retrains: bool  # whether enrolling someone means training again
    takes_parts: bool  # whether a sample may have several regions
    meanings: Mapping[str, str]  # of the conditions, the headline first

    def shots(self, samples: int) -> int:
        """How many of a subject's samples enrol under the paper's protocol."""

    def task(self, recipe: Any, data: TrainingSet, share: Callable[[np.ndarray], np.ndarray]) -> Task:
        """What to train. `share` gives every worker the chief's copy of a secret array."""

    def encoder(self, recipe: Any, trained: keras.Model, images: np.ndarray) -> keras.Model:
        """The model from pixels, (batch, height, width, 1) in 0..255, to vectors.

        `images` are those that it was trained on, (n, height, width) uint8.
        """

    def register_layers(self) -> None:
        """Imports the layers that Keras must know to load an encoder."""

    def protector(self, recipe: Any, layout: Layout, length: int, run_token: bytes) -> Protector:
        """For vectors whose last axis has `length`. `run_token` keys what a run's subjects share."""

    def conditions(
        self,
        protector: Any,
        enrolled: Sequence[np.ndarray | None],
        tokens: Sequence[bytes],
        bits: Sequence[int],
        classes: np.ndarray | None,
    ) -> Conditions:
        """What `evaluate` reports. `classes` are the subjects' places in training, if they had any."""

    def leak(
        self,
        protector: Any,
        enrolled: Sequence[np.ndarray | None],
        tokens: Sequence[bytes],
        encode: Callable[[np.ndarray], np.ndarray],
        photos: np.ndarray,
    ) -> Leak:
        """Attacks the templates with the tokens, the encoder and strangers' `photos`, (n, height, width)."""

    def serving(self, protector: Any) -> tuple[Mapping[str, Any], Callable[..., Mapping[str, Any]]]:
        """The protection step in TensorFlow ops.

        It is an example of each further input of a request, and a function from the vectors and those
        inputs to the protected outputs.
        """
