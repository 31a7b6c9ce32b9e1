"""Keras models as bytes, in memory. Keras's own saving and LiteRT export go through clear files."""

from __future__ import annotations

import json

import keras
import numpy as np

from revoca_core.arrays import dump_arrays, load_arrays
from revoca_core.errors import RevocaError


def dump_model(model: keras.Model) -> bytes:
    """The model's configuration and weights."""
    config = json.dumps(keras.saving.serialize_keras_object(model)).encode()
    return dump_arrays([np.frombuffer(config, np.uint8), *model.get_weights()])


def load_model(data: bytes) -> keras.Model:
    """The inverse of `dump_model`. The model's own layers must have been imported."""
    config, *weights = load_arrays(data)
    try:
        model = keras.saving.deserialize_keras_object(json.loads(config.tobytes()))
    except (TypeError, ValueError) as error:
        raise RevocaError(
            "the model holds a layer that Keras does not know; register it with "
            "keras.saving.register_keras_serializable and import it first"
        ) from error
    model.set_weights(weights)
    return model
