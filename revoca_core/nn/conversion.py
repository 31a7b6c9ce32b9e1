"""Converts networks for LiteRT, in memory."""

from __future__ import annotations

import keras
import tensorflow as tf

from revoca_core.process.quiet import silenced


def convert_encoder(encoder: keras.Model) -> bytes:
    """The encoder for one image at a time, so that no result depends on what else is in a batch."""
    function = tf.function(lambda pixels: encoder(pixels, training=False), autograph=False)
    return convert(function.get_concrete_function(tf.TensorSpec((1, *encoder.input_shape[1:]), tf.float32)))


def convert(graph: tf.types.experimental.ConcreteFunction) -> bytes:
    """In float32: eight bits change decisions, and an export could then not decide as `verify` does."""
    # Given an object to track, the converter would write a clear SavedModel to a temporary folder.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
    with silenced():
        return bytes(converter.convert())
