"""The model that is trained, and the encoder that is made from it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np

from fdfnet_tf.mirroring import AddMirrorImages, JoinMirrorImages
from fdfnet_tf.recipe import FdfnetRecipe
from revoca_core.errors import InputError
from revoca_core.nn import inputs
from revoca_core.nn.margin import Cosines, MarginLoss
from revoca_core.protectors.population import common_part
from revoca_core.quality import flaws
from revoca_core.wording import field

_WHITENING_IMAGES = 4000
_FLAWED_IMAGES = 1000
_COMMON_SHIFTS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    np.fliplr,
    np.flipud,
    partial(flaws.turned, quarters=2),
    np.invert,
    partial(flaws.cut_short, left=True),
    partial(flaws.cut_short, left=False),
)
_WHITENING_FLOOR = 0.05  # of the mean variance, so that empty axes are not raised without bound


def training_model(recipe: FdfnetRecipe, classes: int) -> keras.Model:
    """A compiled model from pixels to one value a class: logits, or cosines for the margin loss."""
    pixels = inputs.pixels(recipe)
    network = recipe.network(recipe, classes)
    network.name = "network"
    features = _applied(network, inputs.training_view(recipe, pixels))
    if recipe.loss == "margin":
        model = keras.Model(pixels, Cosines(classes)(features))
        loss = MarginLoss(recipe.margin_scale, recipe.margin)
    elif features.shape[-1] < classes:
        raise InputError(
            f"the softmax loss needs {classes} outputs, one a class, and the network has "
            f"{features.shape[-1]}; let {field('loss')} be margin"
        )
    else:
        model = keras.Model(pixels, features)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(recipe.learning_rate), loss)
    return model


def frozen_encoder(recipe: FdfnetRecipe, classes: int) -> keras.Model:
    """The user's network alone, on the pixels as they are."""
    pixels = inputs.pixels(recipe)
    return keras.Model(pixels, _applied(recipe.network(recipe, classes), pixels), name="fdfnet")


def encoder(recipe: FdfnetRecipe, trained: keras.Model, images: np.ndarray) -> keras.Model:
    """From pixels to features, (batch, length). `images`, (n, *shape) uint8, fit the whitening."""
    if recipe.frozen:
        some = images[:: -(-len(images) // _WHITENING_IMAGES)]
        if not recipe.centre or (common := common_part(_features(trained, some))) is None:
            return trained
        unit = keras.layers.UnitNormalization()(trained.output)
        return keras.Model(trained.input, keras.layers.Rescaling(1, (-common).tolist())(unit), name="fdfnet")
    pixels, network = inputs.pixels(recipe), trained.get_layer("network")
    prepared = trained.get_layer("prepare")(pixels)
    if recipe.mirrored_classes:  # the mirror image was learnt as another finger, so it is a second opinion
        features = JoinMirrorImages()(network(AddMirrorImages()(prepared)))
    else:
        features = network(prepared)
    if recipe.whitening:
        model, some = keras.Model(pixels, features), images[:: -(-len(images) // _WHITENING_IMAGES)]
        whiten = keras.layers.Dense(features.shape[-1] // (1 + recipe.mirrored_classes), name="whiten")
        features = whiten(features)
        kernel, bias = _whitening(_features(model, some), whiten.units, recipe.whitening)
        if recipe.flawed:
            blind = _blind_to_flaws(model, some[:: -(-len(some) // _FLAWED_IMAGES)], kernel)
            kernel, bias = kernel @ blind, bias @ blind
        whiten.set_weights([kernel, bias])
    return keras.Model(pixels, features, name="fdfnet")


def _applied(network: keras.Model, images: Any) -> Any:
    """`network(images)`, for a network that takes such images and gives a vector for each."""
    given = tuple(images.shape)
    takes = getattr(network, "input_shape", given)  # a subclassed model does not say
    sides = (*takes, 1) if len(takes) == 3 else takes  # Keras drops a last axis of 1 where it must
    if len(sides) != len(given) or any(a not in (None, b) for a, b in zip(sides[1:], given[1:], strict=True)):
        raise InputError(
            f"the network takes {takes} but would get {given}, as (batch, height, width, channels); let "
            f"{field('size')} be its height and width, and {field('colour')} be true for 3 channels and "
            "false for 1"
        )
    features = network(images)
    if len(getattr(features, "shape", ())) != 2:
        raise InputError("the network must give one vector an image; end it with pooling or Flatten")
    return features


def _features(model: keras.Model, images: np.ndarray) -> np.ndarray:
    images = images.reshape(-1, *model.input_shape[1:])
    return np.concatenate([model(part) for part in np.array_split(images, -(-len(images) // 256))])


def _blind_to_flaws(model: keras.Model, images: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """A projection of the whitened features that drops the directions in which `_COMMON_SHIFTS` move them.

    All mirrored or misframed fingers are moved alike, which would make strangers match.
    """
    spoilt = [np.stack([flaw(image) for image in images]) for flaw in _COMMON_SHIFTS]
    usual, *moved = (_features(model, copies).mean(axis=0) for copies in (images, *spoilt))
    directions = np.linalg.qr(((moved - usual) @ kernel).T)[0][:, : kernel.shape[1] // 8]
    return np.eye(len(directions)) - directions @ directions.T


def _whitening(features: np.ndarray, length: int, power: float) -> list[np.ndarray]:
    """A kernel and a bias that keep `length` principal axes and even out their variances by `power`.

    Training packs the embedding into few axes, which then decide most bits and make strangers look alike.
    """
    variances, axes = np.linalg.eigh(np.cov(features.T))
    variances, axes = variances[-length:], axes[:, -length:]
    kernel = axes / (variances / (variances.mean() + 1e-12) + _WHITENING_FLOOR) ** power
    return [kernel, -features.mean(axis=0) @ kernel]
