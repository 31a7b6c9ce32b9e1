"""A scheme is a named choice of parts. Nothing here imports Keras."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from revoca_core.metrics.thresholds import FAR

if TYPE_CHECKING:
    import keras
    import numpy as np

    from revoca_core.data.training_set import TrainingSet
    from revoca_core.nn.trainer import Task


class EncoderTraining(Protocol):
    """How a scheme's encoder is trained. Its methods import Keras and the recipes when they are called."""

    def recipes(self) -> Mapping[str, Any]:
        """`EncoderRecipe`s of one class, by name. The attribute `protector` of each names its protector."""

    def task(self, recipe: Any, data: TrainingSet, share: Callable[[np.ndarray], np.ndarray]) -> Task:
        """What to train. `share` gives every worker the chief's copy of a secret array."""

    def encoder(self, recipe: Any, trained: keras.Model, images: np.ndarray) -> keras.Model:
        """The model from pixels, (batch, height, width, 1 or 3) in 0..255, to vectors.

        `images` are those that it was trained on, (n, *recipe.shape) uint8.
        """


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """`revoca.pipeline.schemes` lists them.

    Attributes:
        split: Which samples enrol by default, the "first" ones or "random" ones.
        shots: From a subject's number of samples to how many of them enrol by default.
        enrolment: "direct" if the encoder serves anybody, and "retraining" if it must learn each subject.
        takes_parts: Whether a sample may have several regions, cropped already or found by a detector.
        takes_faces: Whether a sample may be a face that is found in an ordinary photo.
        far: The false accepts per claim that a new run aims at.
        training: None for an encoder that comes ready.
    """

    name: str
    title: str
    split: str
    shots: Callable[[int], int]
    enrolment: Literal["direct", "retraining"] = "direct"
    takes_parts: bool = False
    takes_faces: bool = False
    far: float = FAR
    training: EncoderTraining | None = None
