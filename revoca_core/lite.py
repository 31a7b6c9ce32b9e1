"""Converts a Keras encoder for LiteRT, in memory."""

from __future__ import annotations

import keras
import tensorflow as tf

from revoca_core.quiet import silenced


def convert(encoder: keras.Model, precision: str) -> bytes:
    """The encoder for one image at a time, so that no result depends on what else is in a batch.

    With "int8" the weights have 8 bits, and each layer's input is quantised as it arrives.
    """
    function = tf.function(lambda pixels: encoder(pixels, training=False), autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec((1, *encoder.input_shape[1:]), tf.float32))
    # Given an object to track, the converter would write a clear SavedModel to a temporary folder.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
    if precision == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    with silenced():
        return bytes(converter.convert())
