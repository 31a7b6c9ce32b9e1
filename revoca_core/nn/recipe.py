"""The fields that the recipes of trained models share. Nothing here imports Keras."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from revoca_core.data.samples import Layout
from revoca_core.recipe import FROM_TEXT, Builder, Pair, Recipe, Several, ShareBelowOne, recipe_class


@recipe_class
class TrainingRecipe(Recipe):
    """What the training loop needs."""

    epochs: PositiveFloat
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: float = 0.0
    warmup: ShareBelowOne = 0.05  # the share of the steps over which the learning rate rises


@recipe_class
class EncoderRecipe(TrainingRecipe):
    """What the recipe of every encoder that is trained holds."""

    functions: ClassVar[Mapping[str, str]] = {"local_contrast": "revoca_core.nn.inputs:local_contrast"}

    bits: Annotated[int, Field(ge=8, le=8192, multiple_of=8)]
    size: Pair[Annotated[int, Field(ge=16)]]  # images are resized to this height and width
    prepare: Builder  # from the recipe to a layer that takes pixels in 0..255
    network: Builder
    filters: Several[PositiveInt]  # of the network's convolutions
    units: Several[PositiveInt]  # of its dense layers
    dropout: ShareBelowOne = 0.0
    # Gamma, blur and window of the default preparation.
    contrast: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat], FROM_TEXT]
    min_epoch: int = 0  # an epoch has at least this many examples, so that small sets train long enough
    calibrate: bool = False  # whether training ends by setting the thresholds
    folds: Annotated[int, Field(ge=2)] = 2  # each calibration network goes without one subject in this many

    # Augmentation inside the graph: see `RandomDistortion`.
    rotation: float = 0.0
    scale: float = 0.0
    shift: Pair[float] = (0.0, 0.0)
    warp: float = 0.0
    gain: float = 0.0
    noise: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the finder's regions."""
        return self.size

    @property
    def learns(self) -> bool:
        """Whether the encoder is trained on the run's subjects."""
        return True

    @property
    def classifies(self) -> bool:
        """Whether the encoder's vectors are the logits of the subjects that it learns."""
        return False

    def layout(self, fingers: int, parts: tuple[str, ...]) -> Layout:
        """The layout of samples that have these fingers and parts."""
        return Layout(fingers, parts)

    def distortion(self) -> dict[str, Any]:
        """The arguments of `RandomDistortion`; none where the recipe has no such augmentation."""
        values = {name: getattr(self, name) for name in ("rotation", "scale", "warp", "gain", "noise")}
        return {**values, "shift": self.shift} if any([*values.values(), *self.shift]) else {}
