"""The second stage: ROI pooling, and the class and box heads."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

_CONTEXT = 1.4  # a region is pooled with a margin, so that the head sees where the part ends


def pool_regions(features: tf.Tensor, regions: tf.Tensor, cells: int) -> tf.Tensor:
    """Bilinear samples at the centres of a grid over each region, and 0 beyond the outer features' centres.

    That is `tf.image.crop_and_resize`, which LiteRT lacks.

    features: (batch, rows, columns, channels). regions: (batch, n, 4), as fractions of the image.
    Returns (batch, n, cells, cells, channels).
    """
    batch, rows, columns, channels = keras.ops.shape(features)
    left, top, right, bottom = tf.split(regions, 4, axis=-1)
    down, down_shares = _neighbours(top, bottom, rows, cells)
    across, across_shares = _neighbours(left, right, columns, cells)
    down += tf.range(batch)[:, None, None] * rows
    flat = tf.reshape(tf.cast(features, tf.float32), (-1, channels))
    corners = [
        tf.gather(flat, down[i][..., None] * columns + across[j][:, :, None])
        * (down_shares[i][..., None] * across_shares[j][:, :, None])[..., None]
        for i, j in itertools.product(range(2), repeat=2)
    ]
    return tf.add_n(corners)


def _neighbours(low: tf.Tensor, high: tf.Tensor, length: Any, cells: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The two features beside each cell's centre along one axis, and their shares: (2, batch, n, cells)."""
    last = tf.cast(length - 1, tf.float32)
    centres = (low + (high - low) * (tf.range(0.5, cells) / cells)) * (last + 1) - 0.5
    before = tf.floor(centres)
    inside = tf.cast((centres >= 0) & (centres <= last), tf.float32)
    places = tf.clip_by_value(tf.stack([before, before + 1]), 0, last)
    return tf.cast(places, tf.int32), tf.stack([before + 1 - centres, centres - before]) * inside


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
