"""The networks from one crop, (batch, 56, 56, 1), to the logits of a code, (batch, bits).

The logistic function of section 3.2 is applied by the loss and by the scores.
"""

from __future__ import annotations

import keras
from keras import layers

from dse_tf.recipe import DseRecipe
from dse_tf.stochastic import Stochastic


def paper_network(recipe: DseRecipe) -> keras.Sequential:
    """Section 3.2 and Figure 1.

    The paper names no initial weights. Under Keras's default the noise drowns the signal, and training
    silences the network before it learns anything.
    """
    network = keras.Sequential([keras.Input((recipe.crop, recipe.crop, 1))])
    for index, filters in enumerate(recipe.filters):
        network.add(
            layers.Conv2D(filters, 3 if index else 5, activation="relu", kernel_initializer="he_normal")
        )
        network.add(layers.MaxPooling2D(2))
    network.add(layers.Flatten())
    for units in recipe.units:
        network.add(layers.Dense(units, kernel_initializer="he_normal"))
        network.add(Stochastic(recipe.stddev))
    network.add(layers.Dense(recipe.bits, kernel_initializer=keras.initializers.RandomNormal(stddev=0.001)))
    return network


def slim_network(recipe: DseRecipe) -> keras.Sequential:
    """The paper's plan with one more convolution, batch normalisation, and far smaller dense layers."""
    network = keras.Sequential([keras.Input((recipe.crop, recipe.crop, 1))])
    for index, filters in enumerate(recipe.filters):
        network.add(layers.Conv2D(filters, 3 if index else 5, use_bias=False))
        # Pooling first leaves a quarter of the values to normalise.
        network.add(layers.MaxPooling2D(2))
        network.add(layers.BatchNormalization(momentum=0.9))
        network.add(layers.ReLU())
    network.add(layers.Flatten())
    network.add(layers.Dropout(recipe.dropout))
    for index, units in enumerate(recipe.units):
        network.add(layers.Dense(units, use_bias=False))
        network.add(layers.BatchNormalization(momentum=0.9, name=None if index else "embedding"))
        network.add(Stochastic(recipe.stddev))
    network.add(layers.Dense(recipe.bits))
    return network
