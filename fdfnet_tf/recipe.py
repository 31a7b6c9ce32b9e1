"""The settings of FDFNet and BioHash."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import PositiveInt, field_validator

from fdfnet_tf.pretrained import Pretrained
from revoca_core.data.samples import Layout
from revoca_core.nn.recipe import EncoderRecipe
from revoca_core.recipe import Settings, Share, ShareBelowOne, recipe_class

# The paper's filter-size experiment: (height, width) of the ordinal and of the LBC filters.
KERNELS = {"3x3": ((3, 3), (3, 3)), "mixed": ((3, 3), (3, 5)), "3x5": ((3, 5), (3, 5))}


@recipe_class
class FdfnetRecipe(EncoderRecipe):
    """`network(recipe, classes)` builds the model from a prepared image to the features that are hashed.

    `network` may also be a Keras model, or the path of a .keras file. An epoch shows `views` augmented
    images of every sample.
    """

    functions: ClassVar[Mapping[str, str]] = {
        **EncoderRecipe.functions,
        "paper": "fdfnet_tf.networks:paper_network",
        "wide": "fdfnet_tf.networks:wide_network",
        "raw": "revoca_core.nn.inputs:raw",
    }

    kernels: Literal["3x3", "mixed", "3x5"] = "3x5"
    sparsity: ShareBelowOne = 0.5  # the share of zeros in an LBC filter
    views: PositiveInt = 45
    augmentor: bool  # whether Augmentor makes the views, as in section 2.1
    loss: Literal["softmax", "margin"]  # the features are then class logits, or an embedding
    margin_scale: float = 30.0
    margin: float = 0.3
    mirrored_classes: bool = False  # whether a mirrored finger is trained as one more finger
    # The share of views that are spoilt, so that a flaw makes no two fingers look alike. Above 0, whitening
    # also drops the directions in which flaws move all fingers.
    flawed: Share = 0.0
    whitening: float = 0.0  # 0 leaves the features as they are, and 0.5 would whiten them fully
    # "own": Gram-Schmidt for every subject. "shuffled": see `biohash.projections.Shuffled`.
    projection: Literal["own", "shuffled"]
    fusion: Literal["sum", "separate"]  # min-max and the sum rule, or a hash for every part
    protector: str = "biohash"  # or another, or your own as MODULE:NAME
    protector_settings: Settings = ()
    colour: bool = False  # whether the network takes red, green and blue
    frozen: bool = False  # whether it is used as it is, from pixels in 0..255 to vectors, with no training
    centre: bool = True  # whether a large `common_part` is taken from a frozen network's vectors

    @field_validator("network", mode="before")
    @classmethod
    def _pretrained(cls, given: Any) -> Any:
        return Pretrained.of(given) or given

    def __post_init__(self) -> None:
        if any(self.network == self.function(name) for name in self.functions):
            for name in ("colour", "frozen"):
                self.require(name, not getattr(self, name), "false unless the network is your own")

    def updated(self, values: Mapping[str, Any]) -> Self:
        """Unless `values` say otherwise, a pretrained model gets raw pixels, and a frozen one its shape."""
        recipe, implied = super().updated(values), {}
        if isinstance(recipe.network, Pretrained):
            if "network" in values and recipe.prepare == self.function("local_contrast"):
                implied["prepare"] = "raw"
            if recipe.frozen and values.keys() & {"network", "frozen"}:
                implied |= recipe.network.input_fields()
        return super().updated({**implied, **values})

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, 3) if self.colour else self.size

    @property
    def learns(self) -> bool:
        return not self.frozen

    @property
    def classifies(self) -> bool:
        return self.loss == "softmax" and not self.frozen

    def layout(self, fingers: int, parts: tuple[str, ...]) -> Layout:
        return Layout(fingers, parts, summed=len(parts) if self.fusion == "sum" else 1)


PAPER = FdfnetRecipe(
    bits=128,
    size=(48, 96),
    prepare=FdfnetRecipe.function("local_contrast"),
    contrast=(1.0, 4.0, 8.0),
    network=FdfnetRecipe.function("paper"),
    filters=(64, 128),
    units=(1000, 700),
    dropout=0.5,
    augmentor=True,
    loss="softmax",
    projection="own",
    fusion="sum",
    epochs=18,
    batch_size=128,
    learning_rate=1e-3,
)

FAST = PAPER.updated(
    {
        "bits": 4096,
        "network": "wide",
        "filters": (16, 32, 96, 128),
        "units": (256,),
        "dropout": 0.2,
        "augmentor": False,
        "loss": "margin",
        "mirrored_classes": True,
        "flawed": 0.25,
        "whitening": 0.25,
        "projection": "shuffled",
        "fusion": "separate",
        "epochs": 7,
        "min_epoch": 16_000,
        "learning_rate": 3e-3,
        "weight_decay": 0.05,
        "rotation": 5,
        "scale": 0.12,
        "shift": (0.11, 0.08),
        "warp": 2.5,
        "gain": 0.6,
        "noise": 0.5,
        "calibrate": True,
    }
)

RECIPES = {"fast": FAST, "paper": PAPER}
