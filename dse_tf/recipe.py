"""The settings of Deep Secure Encoding."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from revoca_core.nn.recipe import EncoderRecipe
from revoca_core.recipe import Share, recipe_class


@recipe_class
class DseRecipe(EncoderRecipe):
    """`network(recipe)` builds the model from one crop to the code's logits.

    An epoch shows every crop of every sample once.
    """

    functions: ClassVar[Mapping[str, str]] = {
        **EncoderRecipe.functions,
        "paper": "dse_tf.networks:paper_network",
        "slim": "dse_tf.networks:slim_network",
    }
    protector: ClassVar[str] = "dse_hash"  # the network learns its codes, so there is no other

    crop: int = 56
    stddev: float  # of η in the stochastic layers
    # The margin loss acts on the network's layer named "embedding", and gives each crop its confidence.
    margin_weight: float = 0.0
    margin_scale: float = 8.0
    margin: float = 0.5
    nobody: float = 0.4  # the cosine of the margin loss's class for pictures of nobody
    # Shares of the examples that `dse_tf.composites` replaces.
    spliced: Share = 0.0
    clutter: Share = 0.0
    relit: Share = 0.0

    def __post_init__(self) -> None:
        self.require("bits", self.bits >= 128, "128 or more, or the code could be guessed from its hash")
        self.require("crop", 0 < self.crop <= min(self.size), "at most the image's size")
        self.require("spliced", self.spliced + self.clutter < 1, "a share that, with clutter, stays below 1")

    @property
    def weighted(self) -> bool:
        """Whether crops have a confidence."""
        return bool(self.margin_weight)

    @property
    def crops(self) -> int:
        """Section 3.2.1: every window, and its mirror image."""
        return 2 * (self.size[0] - self.crop + 1) * (self.size[1] - self.crop + 1)


PAPER = DseRecipe(
    bits=256,
    size=(64, 64),
    prepare=DseRecipe.function("local_contrast"),
    contrast=(0.3, 2.0, 3.0),
    network=DseRecipe.function("paper"),
    filters=(32, 64),
    units=(2000, 2000),
    stddev=2**0.5,
    epochs=100,
    batch_size=200,
    learning_rate=4e-4,
)

FAST = PAPER.updated(
    {
        "network": "slim",
        "filters": (16, 32, 64),
        "units": (256, 512),
        "stddev": 0.3,
        "dropout": 0.05,
        "margin_weight": 0.4,
        "epochs": 4,
        "min_epoch": 16_000,
        "batch_size": 128,
        "learning_rate": 8e-3,
        "weight_decay": 0.4,
        "rotation": 4,
        "scale": 0.04,
        "warp": 0.7,
        "gain": 0.6,
        "noise": 0.8,
        "spliced": 0.3,
        "clutter": 0.03,
        "relit": 0.5,
        "calibrate": True,
        "folds": 3,
    }
)

RECIPES = {"fast": FAST, "paper": PAPER}
