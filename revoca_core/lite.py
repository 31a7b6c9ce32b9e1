"""Converts a Keras encoder for LiteRT, in memory."""

from __future__ import annotations

import keras
import tensorflow as tf

from revoca_core.quiet import silenced


def convert(encoder: keras.Model) -> bytes:
    """The encoder for one image at a time, so that no result depends on what else is in a batch.

    It stays in float32. Eight bits change decisions, and an export could then not decide as `verify` does.
    """
    function = tf.function(lambda pixels: encoder(pixels, training=False), autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec((1, *encoder.input_shape[1:]), tf.float32))
    # Given an object to track, the converter would write a clear SavedModel to a temporary folder.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
    with silenced():
        return bytes(converter.convert())
