"""The detector's settings."""

from __future__ import annotations

from dataclasses import dataclass

from revoca_core.recipe import Recipe

GRAIN = 32  # the backbone's deepest stride, which every input's sides are multiples of


@dataclass(frozen=True, kw_only=True)
class DetectorRecipe(Recipe):
    """Lengths are in pixels of the working image, which has about the area of a square of `size`."""

    epochs: float = 440.0
    batch_size: int = 8
    learning_rate: float = 3e-3
    weight_decay: float = 0.1

    size: int = 384
    widths: tuple[int, ...] = (32, 64, 96, 128)  # channels at strides 4, 8, 16 and 32
    anchors: tuple[float, ...] = (12.0, 24.0, 48.0)  # sides of the square anchors
    pool: int = 5  # cells a side in ROI pooling
    hidden: int = 256  # units of the head's dense layers
    proposals: int = 24  # for each class in detection, and for each photo in training
    overlap: float = 0.3  # the IoU from which NMS takes two boxes of a class for one
    threshold: float = 0.3  # the lowest score that is reported

    window: int = 256  # the side of the piece of a photo that a training step sees
    zoom: float = 1.35  # the largest enlargement or reduction
    small_box: float = 16.0  # close-ups are also reduced until their boxes have this side
    stretch: float = 1.35  # the largest change of aspect ratio
    tilt: float = 15.0  # degrees, on top of quarter turns and mirroring
    any_angle: float = 0.4  # the share of photos that are turned by any angle instead
    recolour: float = 0.2  # the share of photos whose colour channels are mixed at random
    lighting: float = 0.35  # the deviation of log gamma; exposure, tint and saturation scale with it

    self_labelling: float = 0.15  # the share of the epochs before the model labels missing nails; 0 for never
    nail_threshold: float = 0.1  # the lowest score of a nail that the model may label
    nail_size: float = 0.6  # the side of a guessed nail, as a share of the minor knuckle's

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("size", "window"):
            side = getattr(self, name)
            self.require(name, side > 0 and side % GRAIN == 0, f"a positive multiple of {GRAIN}")
        self.require("widths", len(self.widths) == 4 and min(self.widths) > 0, "four channel counts")
        self.require("anchors", min(self.anchors, default=0) > 0, "one or more sides above 0")
        for name in ("pool", "hidden", "proposals", "small_box", "nail_size"):
            self.require(name, getattr(self, name) > 0, "above 0")
        for name in ("zoom", "stretch"):
            self.require(name, getattr(self, name) >= 1, "1 or more")
        self.require("lighting", self.lighting >= 0, "0 or more")
        for name in ("overlap", "threshold", "any_angle", "recolour", "nail_threshold"):
            self.require(name, 0 <= getattr(self, name) <= 1, "from 0 to 1")
        self.require("self_labelling", 0 <= self.self_labelling < 1, "from 0 to below 1")

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The heights and widths of working images. A photo is resized to the nearest in aspect ratio."""
        grains = self.size // GRAIN
        wide = [(GRAIN * rows, GRAIN * round(grains**2 / rows)) for rows in range(1, grains + 1)]
        return wide + [(width, height) for height, width in wide[:-1]]


RECIPES = {"fast": DetectorRecipe()}
