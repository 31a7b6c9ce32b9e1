"""The layers that stand before a scheme's network, as its recipe asks for them."""

from __future__ import annotations

from typing import Any

import keras

from revoca_core.augmentation import RandomDistortion
from revoca_core.layers import LocalContrast
from revoca_core.scheme import SchemeRecipe


def local_contrast(recipe: SchemeRecipe) -> keras.Layer:
    """The default `prepare` of every recipe."""
    return LocalContrast(*recipe.contrast)


def pixels(recipe: SchemeRecipe) -> Any:
    """The input of every model: (batch, height, width, 1) in 0..255."""
    return keras.Input((*recipe.size, 1), dtype="float32", name="pixels")


def training_view(recipe: SchemeRecipe, images: Any) -> Any:
    """The images prepared, by a layer named "prepare", and then augmented."""
    prepare = recipe.prepare(recipe)
    prepare.name = "prepare"
    distortion = recipe.distortion()
    return RandomDistortion(**distortion)(prepare(images)) if distortion else prepare(images)
