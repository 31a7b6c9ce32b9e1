"""The model that is trained, and the encoder that is made from it."""

from __future__ import annotations

import keras

from dse_tf.crops import Crops
from dse_tf.every_crop import EveryCrop, with_embedding
from dse_tf.recipe import DseRecipe
from revoca_core.errors import InputError
from revoca_core.nn import inputs
from revoca_core.nn.margin import Cosines, MarginLoss


def training_model(recipe: DseRecipe, subjects: int) -> keras.Model:
    """A compiled model from {"pixels", "crop"} (a crop's number) to {"code"}, as logits.

    With a margin loss it has a second output, "subject".
    """
    given = {"pixels": inputs.pixels(recipe), "crop": keras.Input((), dtype="int32", name="crop")}
    crops = Crops(recipe.crop)(inputs.training_view(recipe, given["pixels"]), given["crop"])
    network = recipe.network(recipe)
    losses = {"code": keras.losses.BinaryCrossentropy(from_logits=True)}
    weights = {"code": 1.0}
    if recipe.margin_weight:
        if not any(layer.name == "embedding" for layer in network.layers):
            raise InputError('the network has no layer named "embedding"; name one, or set margin_weight=0')
        logits, embedding = with_embedding(network)(crops)
        outputs = {"code": logits, "subject": Cosines(subjects, name="cosines")(embedding)}
        losses["subject"] = MarginLoss(recipe.margin_scale, recipe.margin, recipe.nobody)
        weights["subject"] = recipe.margin_weight
    else:
        outputs = {"code": network(crops)}
    model = keras.Model(given, outputs)
    model.compile(keras.optimizers.Adam(recipe.learning_rate), losses, weights)
    return model


def encoder(recipe: DseRecipe, trained: keras.Model) -> keras.Model:
    """From pixels to every crop's logits and confidence, (batch, crops, bits + 1)."""
    network = recipe.network(recipe)
    (learnt,) = (a for a in trained.layers if isinstance(a, keras.Model) and a.name != "prepare")
    network.set_weights(learnt.get_weights())
    cosines = trained.get_layer("cosines") if recipe.margin_weight else None
    pixels = inputs.pixels(recipe)
    return keras.Model(pixels, EveryCrop(network, cosines)(trained.get_layer("prepare")(pixels)), name="dse")
