"""The convolutional network that both stages share."""

from __future__ import annotations

from collections.abc import Sequence

import keras
import tensorflow as tf
from keras import KerasTensor, layers

STRIDE = 8  # of the map that carries the anchors


@keras.saving.register_keras_serializable("revoca")
class FusedNormalization(layers.BatchNormalization):
    """Trains through one fused operation, which on a CPU is far faster than Keras's many small ones."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not (training and self.trainable):
            return super().call(inputs, training=False)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma, self.beta, epsilon=self.epsilon
        )
        for moving, now in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * moving + (1 - self.momentum) * now)
        return outputs


def build_backbone(widths: Sequence[int]) -> keras.Model:
    """A residual network with a top-down path, so that a fine map knows the whole hand.

    The first layer strides by 4 at once: on a CPU, layers at high resolution cost more than they give.

    Input: (batch, height, width, 3), in 0..255.
    Outputs: detail (batch, height / 4, width / 4, widths[0]) and
    context (batch, height / 8, width / 8, widths[1]).
    """
    images = keras.Input((None, None, 3))
    x = layers.Rescaling(1 / 64, offset=-2)(images)
    detail = x = _convolve(_convolve(x, widths[0], kernel=4, stride=4), widths[0])
    levels = []
    for width, blocks in zip(widths[1:], (1, 2, 2), strict=True):
        x = _convolve(x, width, stride=2)
        for _ in range(blocks):
            x = x + _convolve(x, width)
        levels.append(x)
    for level in reversed(levels[:-1]):
        width = level.shape[-1]
        x = _convolve(level + layers.UpSampling2D()(_convolve(x, width, kernel=1)), width)
    return keras.Model(images, [detail, x], name="backbone")


def _convolve(x: KerasTensor, width: int, kernel: int = 3, stride: int = 1) -> KerasTensor:
    x = layers.Conv2D(width, kernel, stride, padding="same", use_bias=False)(x)
    return layers.ReLU()(FusedNormalization(momentum=0.95)(x))
