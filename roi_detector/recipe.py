"""The detector's settings."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from revoca_core.nn.recipe import TrainingRecipe
from revoca_core.recipe import Several, Share, ShareBelowOne, recipe_class
from roi_detector.detector import GRAIN

Side = Annotated[int, Field(gt=0, multiple_of=GRAIN)]
Factor = Annotated[float, Field(ge=1)]


@recipe_class
class DetectorRecipe(TrainingRecipe):
    """Lengths are in pixels of the working image, which has about the area of a square of `size`."""

    epochs: PositiveFloat = 440.0
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = 0.1

    size: Side = 384
    # Channels at strides 4, 8, 16 and 32.
    widths: Annotated[Several[PositiveInt], Field(min_length=4, max_length=4)] = (32, 64, 96, 128)
    anchors: Several[PositiveFloat] = (12.0, 24.0, 48.0)  # sides of the square anchors
    pool: PositiveInt = 5  # cells a side in ROI pooling
    hidden: PositiveInt = 256  # units of the head's dense layers
    proposals: PositiveInt = 24  # for each class in detection, and for each photo in training
    overlap: Share = 0.3  # the IoU from which NMS takes two boxes of a class for one
    threshold: Share = 0.3  # the lowest score that is reported

    window: Side = 256  # the side of the piece of a photo that a training step sees
    zoom: Factor = 1.35  # the largest enlargement or reduction
    small_box: PositiveFloat = 16.0  # close-ups are also reduced until their boxes have this side
    stretch: Factor = 1.35  # the largest change of aspect ratio
    tilt: float = 15.0  # degrees, on top of quarter turns and mirroring
    any_angle: Share = 0.4  # the share of photos that are turned by any angle instead
    recolour: Share = 0.2  # the share of photos whose colour channels are mixed at random
    lighting: NonNegativeFloat = 0.35  # the deviation of log gamma; exposure, tint and saturation follow

    self_labelling: ShareBelowOne = 0.15  # the share of epochs before missing nails are labelled, or 0
    nail_threshold: Share = 0.1  # the lowest score of a nail that the model may label
    nail_size: PositiveFloat = 0.6  # the side of a guessed nail, as a share of the minor knuckle's


RECIPES = {"fast": DetectorRecipe()}
