"""The first stage: anchors and the region proposal network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from roi_detector.network.backbone import STRIDE

_RARE = -4.6  # the logit of 1%: nearly every anchor is background


class ProposalNetwork(keras.Layer):
    """Scores and moves square anchors at every cell of the feature map.

    An anchor has a score for each class rather than one for "any object". With a single score, a nail
    on a photo that labels only knuckles would be taught as background.
    """

    def __init__(self, classes: int, sides: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.sides = classes, tuple(sides)
        small = keras.initializers.RandomNormal(stddev=0.01)
        self.score = keras.layers.Conv2D(len(sides) * classes, 1, kernel_initializer=small)
        self.move = keras.layers.Conv2D(len(sides) * 4, 1, kernel_initializer="zeros")

    def build(self, shape: tuple[int | None, ...]) -> None:
        self.score.build(shape)
        self.move.build(shape)

    def call(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """features: (batch, rows, columns, channels).

        Returns anchors (n, 4), logits (batch, n, classes) and deltas (batch, n, 4), in float32.
        """
        batch, rows, columns, _ = keras.ops.shape(features)
        x, y = tf.meshgrid(tf.range(columns), tf.range(rows))
        centres = (tf.cast(tf.stack([x, y, x, y], -1), tf.float32) + 0.5) * STRIDE
        squares = tf.constant([[-side, -side, side, side] for side in self.sides], tf.float32) / 2
        return (
            tf.reshape(centres[:, :, None] + squares, (-1, 4)),
            tf.reshape(tf.cast(self.score(features), tf.float32), (batch, -1, self.classes)) + _RARE,
            tf.reshape(tf.cast(self.move(features), tf.float32), (batch, -1, 4)),
        )
