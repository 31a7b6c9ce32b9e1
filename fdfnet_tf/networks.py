"""The networks from a prepared image, (batch, 48, 96, 1), to the features that are hashed."""

from __future__ import annotations

from typing import Any

import keras
from keras import layers

from fdfnet_tf.layers import LocalBinary, Ordinal
from fdfnet_tf.recipe import KERNELS, FdfnetRecipe


def paper_network(recipe: FdfnetRecipe, classes: int) -> keras.Sequential:
    """Section 2 and Figure 3. The features are the class logits; the loss applies the softmax."""
    ordinal, binary = KERNELS[recipe.kernels]
    network = keras.Sequential([keras.Input((*recipe.size, 1))])
    for gaps in ((1,), (2, 3), (4, 5, 6)):
        network.add(Ordinal(gaps, ordinal))
    for filters in recipe.filters:
        network.add(LocalBinary(filters, recipe.sparsity, size=binary))
        network.add(layers.MaxPooling2D(2))
    network.add(layers.Flatten())
    for units in recipe.units:
        network.add(layers.Dense(units, activation="relu"))
        network.add(layers.Dropout(recipe.dropout))
    network.add(layers.Dense(classes))
    return network


def wide_network(recipe: FdfnetRecipe, classes: int) -> keras.Model:
    """Ordinal filters, then stages of a trainable convolution and a residual LBC layer, to an embedding.

    It drops the paper's one-channel bottlenecks, which lose most of the texture.
    """

    def activate(x: Any) -> Any:
        return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))

    first, *widths, last = recipe.filters
    images = keras.Input((*recipe.size, 1))
    x = activate(Ordinal((2, 4, 6), KERNELS[recipe.kernels][0], channels=first, strides=2)(images))
    for width in widths:
        x = activate(layers.Conv2D(width, 3, 2, "same", use_bias=False)(x))
        fixed = max(width // 3, 16)  # more fixed filters cost much time and add little
        residual = LocalBinary(fixed, recipe.sparsity, size=(3, 3), channels=width, normalise=True)(x)
        x = activate(layers.Add()([x, residual]))
    x = activate(layers.Conv2D(last, 3, 2, "same", use_bias=False)(x))
    x = layers.Dense(recipe.units[-1], use_bias=False)(layers.Dropout(recipe.dropout)(layers.Flatten()(x)))
    # Without an offset the features are centred, as the zero crossing needs them.
    return keras.Model(images, layers.BatchNormalization(momentum=0.9, center=False, scale=False)(x))
