"""Runs a network on each image and on its mirror image, in one batch.

These are layers because Keras saves a bare operation under the path of one of its private modules.
"""

from __future__ import annotations

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("revoca")
class AddMirrorImages(keras.layers.Layer):
    """From (batch, height, width, channels) to a batch twice as long, with the mirror images last."""

    def call(self, images: Any) -> Any:
        return ops.concatenate([images, ops.flip(images, axis=2)], axis=0)


@keras.saving.register_keras_serializable("revoca")
class JoinMirrorImages(keras.layers.Layer):
    """From (2 × batch, length) to (batch, 2 × length): each image's features, then its mirror image's."""

    def call(self, features: Any) -> Any:
        return ops.concatenate(ops.split(features, 2, axis=0), axis=-1)
