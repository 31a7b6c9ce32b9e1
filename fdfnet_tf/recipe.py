"""The settings of FDFNet and BioHash."""

from __future__ import annotations

from dataclasses import dataclass

from revoca_core.recipe import Named
from revoca_core.samples import Layout
from revoca_core.scheme import SchemeRecipe

# The paper's filter-size experiment: (height, width) of the ordinal and of the LBC filters.
KERNELS = {"3x3": ((3, 3), (3, 3)), "mixed": ((3, 3), (3, 5)), "3x5": ((3, 5), (3, 5))}


@dataclass(frozen=True, kw_only=True)
class FdfnetRecipe(SchemeRecipe):
    """`network(recipe, classes)` builds the model from a prepared image to the features that are hashed.

    An epoch shows `views` augmented images of every sample.
    """

    kernels: str = "3x5"
    sparsity: float = 0.5  # the share of zeros in an LBC filter
    views: int = 45
    augmentor: bool  # whether Augmentor makes the views, as in section 2.1
    loss: str  # "softmax": the features are class logits. "margin": they are an embedding.
    margin_scale: float = 30.0
    margin: float = 0.3
    mirrored_classes: bool = False  # whether a mirrored finger is trained as one more finger
    # The share of views that are spoilt, so that a flaw makes no two fingers look alike. Above 0, whitening
    # also drops the directions in which flaws move all fingers.
    flawed: float = 0.0
    whitening: float = 0.0  # 0 leaves the features as they are, and 0.5 would whiten them fully
    projection: str  # "own": Gram-Schmidt for every subject. "shuffled": see `biohash.Shuffled`.
    fusion: str  # "sum": min-max and the sum rule. "separate": every part keeps its own hash.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("views", self.views >= 1, "1 or more")
        self.require("flawed", 0 <= self.flawed <= 1, "a share from 0 to 1")
        self.require("sparsity", 0 <= self.sparsity < 1, "from 0 to below 1")
        for name, allowed in {
            "kernels": tuple(KERNELS),
            "loss": ("softmax", "margin"),
            "projection": ("own", "shuffled"),
            "fusion": ("sum", "separate"),
        }.items():
            self.require(name, getattr(self, name) in allowed, " or ".join(allowed))

    def summed(self, layout: Layout) -> int:
        return len(layout.parts) if self.fusion == "sum" else 1


PAPER = FdfnetRecipe(
    bits=128,
    size=(48, 96),
    prepare=Named("revoca_core.front:local_contrast"),
    contrast=(1.0, 4.0, 8.0),
    network=Named("fdfnet_tf.networks:paper_network"),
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
        "network": Named("fdfnet_tf.networks:wide_network"),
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
