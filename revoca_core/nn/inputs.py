"""The layers that stand before a scheme's network, as its recipe asks for them."""

from __future__ import annotations

from typing import Any

import keras

from revoca_core.nn.augmentation import RandomDistortion
from revoca_core.nn.layers import LocalContrast
from revoca_core.nn.recipe import EncoderRecipe


def local_contrast(recipe: EncoderRecipe) -> keras.Layer:
    """The default `prepare` of every recipe."""
    return LocalContrast(*recipe.contrast)


def raw(recipe: EncoderRecipe) -> keras.Layer:
    """The `prepare` for a network that takes pixels in 0..255 itself."""
    return keras.layers.Identity(dtype="float32")


def pixels(recipe: EncoderRecipe) -> Any:
    """The input of every model: (batch, height, width, 1 or 3) in 0..255."""
    return keras.Input((*recipe.shape, 1)[:3], dtype="float32", name="pixels")


def training_view(recipe: EncoderRecipe, images: Any) -> Any:
    """The images prepared, by a layer named "prepare", and then augmented."""
    prepare = recipe.prepare(recipe)
    prepare.name = "prepare"
    distortion = recipe.distortion()
    return RandomDistortion(**distortion)(prepare(images)) if distortion else prepare(images)
