"""The second stage: ROI pooling, and the class and box heads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

_CONTEXT = 1.4  # a region is pooled with a margin, so that the head sees where the part ends


def pool_regions(features: tf.Tensor, regions: tf.Tensor, cells: int) -> tf.Tensor:
    """Bilinear samples at the centres of a grid over each region.

    features: (batch, rows, columns, channels). regions: (batch, n, 4), as fractions of the image.
    Returns (batch * n, cells, cells, channels).
    """
    batch, rows, columns, _ = tf.unstack(tf.shape(features))
    low, high = tf.split(tf.reshape(regions, (-1, 4)), 2, axis=-1)
    inset = (high - low) / (2 * cells)
    corners = tf.gather(tf.concat([low + inset, high - inset], -1), [1, 0, 3, 2], axis=-1)
    # crop_and_resize puts 0 and 1 at the centres of the outer cells, not at the image's edges.
    extent = tf.cast(tf.stack([rows, columns, rows, columns]), tf.float32)
    corners = (corners * extent - 0.5) / (extent - 1)
    owners = tf.repeat(tf.range(batch), tf.shape(regions)[1])
    return tf.image.crop_and_resize(tf.cast(features, tf.float32), corners, owners, (cells, cells))


class RegionHead(keras.Layer):
    """Classifies and corrects each region. Classes have a sigmoid each, so any can be left untaught."""

    def __init__(self, classes: int, cells: int, hidden: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.classes, self.cells = classes, cells
        self.dense = keras.Sequential(
            [
                keras.layers.Dense(hidden, use_bias=False),
                keras.layers.LayerNormalization(),
                keras.layers.ReLU(),
                keras.layers.Dense(hidden, activation="relu"),
                keras.layers.Dense(classes + 4, kernel_initializer="zeros", dtype="float32"),
            ]
        )

    def build(self, maps_shape: Sequence[tuple[int, ...]]) -> None:
        self.inputs_each = self.cells**2 * sum(shape[-1] for shape in maps_shape)
        self.dense.build((None, self.inputs_each))

    def call(self, maps: Sequence[tf.Tensor], regions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """maps: each (batch, rows, columns, channels). regions: (batch, n, 4), as fractions of the image.

        Returns logits (batch, n, classes) and deltas (batch, n, 4), in float32.
        """
        low, high = tf.split(regions, 2, axis=-1)
        margin = (high - low) * (_CONTEXT - 1) / 2
        wider = tf.concat([low - margin, high + margin], -1)
        pooled = tf.concat([pool_regions(features, wider, self.cells) for features in maps], -1)
        outputs = self.dense(tf.reshape(pooled, (-1, self.inputs_each)))
        outputs = tf.reshape(outputs, (*keras.ops.shape(regions)[:2], self.classes + 4))
        return outputs[..., : self.classes], outputs[..., self.classes :]
