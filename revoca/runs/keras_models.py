"""Builds a Keras model from a run's arrays. It is the one step of opening a run that starts TensorFlow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from revoca_core.nn.startup import start_tensorflow
from revoca_core.storage.arrays import Arrays

if TYPE_CHECKING:
    import keras


def build_keras_model(arrays: Arrays) -> keras.Model:
    start_tensorflow()
    import revoca.keras_layers  # noqa: F401  registers the layers
    from revoca_core.nn.serialisation import load_model

    return load_model(arrays)
