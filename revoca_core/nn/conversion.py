"""Converts networks for LiteRT, in memory."""

from __future__ import annotations

import re

import keras
import tensorflow as tf
from tensorflow.lite.python.convert_phase import ConverterError

from revoca_core.errors import InputError
from revoca_core.process.quiet import silenced


def convert_encoder(encoder: keras.Model) -> bytes:
    """The encoder for one image at a time, so that no result depends on what else is in a batch."""
    function = tf.function(lambda pixels: encoder(pixels, training=False), autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec((1, *encoder.input_shape[1:]), tf.float32))
    try:
        return convert(graph)
    except ConverterError as error:
        lacking = ", ".join(sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))) or "an operation"
        raise InputError(
            f"LiteRT cannot run {lacking} as the network uses it; use other layers, in float32"
        ) from error


def convert(graph: tf.types.experimental.ConcreteFunction) -> bytes:
    """In float32: eight bits change decisions, and an export could then not decide as `verify` does."""
    # Given an object to track, the converter would write a clear SavedModel to a temporary folder.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
    with silenced():
        return bytes(converter.convert())
