"""Signs as bytes, in TensorFlow ops."""

from __future__ import annotations

import tensorflow as tf


def pack_signs(values: tf.Tensor, bits: int) -> tf.Tensor:
    """`np.packbits(values > 0, axis=-1)`, as int32, for a last axis of `bits`."""
    shape = tf.concat([tf.shape(values)[:-1], [bits // 8, 8]], 0)
    return tf.reduce_sum(tf.reshape(tf.cast(values > 0, tf.int32), shape) * [128, 64, 32, 16, 8, 4, 2, 1], -1)
