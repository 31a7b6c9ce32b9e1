"""The model that is trained, and the encoder that is made from it."""

from __future__ import annotations

import keras

from fdfnet_tf.recipe import FdfnetRecipe
from revoca_core import front
from revoca_core.margin import Cosines, MarginLoss


def training_model(recipe: FdfnetRecipe, classes: int) -> keras.Model:
    """A compiled model from pixels to one value a class: logits, or cosines for the margin loss."""
    pixels = front.pixels(recipe)
    network = recipe.network(recipe, classes)
    network.name = "network"
    features = network(front.training_view(recipe, pixels))
    if recipe.loss == "margin":
        model = keras.Model(pixels, Cosines(classes)(features))
        loss = MarginLoss(recipe.margin_scale, recipe.margin)
    else:
        model = keras.Model(pixels, features)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(recipe.learning_rate), loss)
    return model


def encoder(recipe: FdfnetRecipe, trained: keras.Model) -> keras.Model:
    """From pixels to features, (batch, length)."""
    pixels = front.pixels(recipe)
    return keras.Model(
        pixels, trained.get_layer("network")(trained.get_layer("prepare")(pixels)), name="fdfnet"
    )
