"""Keras models as named arrays, in memory. Keras's own saving and LiteRT export go through clear files."""

from __future__ import annotations

import contextlib
import json
from typing import Any

import keras

from revoca_core.errors import InputError
from revoca_core.importing import import_users_module
from revoca_core.storage.arrays import Arrays, in_order, json_array, numbered

_FUNCTIONAL = "Functional"  # the class of `keras.Model(inputs, outputs)`, which has no public module


def dump_model(model: keras.Model) -> Arrays:
    """The model's configuration and weights. Revoca's layers stand in it by their registered names alone."""
    config = json.loads(json.dumps(keras.saving.serialize_keras_object(model)), object_hook=_by_public_name)
    return {"config": json_array(config), **numbered("weights", model.get_weights())}


def load_model(arrays: Arrays) -> keras.Model:
    """The inverse of `dump_model`. Revoca's own layers must have been imported."""
    config = json.loads(arrays["config"].tobytes(), object_hook=_with_its_module_imported)
    functional = type(keras.Model(given := keras.Input(()), given))
    try:
        model = keras.saving.deserialize_keras_object(config, {_FUNCTIONAL: functional})
    except (TypeError, ValueError) as error:
        raise InputError(
            "the model holds a layer that Keras does not know; register it with "
            "keras.saving.register_keras_serializable, in a module in the current folder or on Python's path "
            "(a Lambda layer cannot be stored)"
        ) from error
    model.set_weights(in_order("weights", arrays))
    return model


def _by_public_name(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("compile_config", None)  # a user's model may name a loss that nobody else can import
    name = str(entry.get("registered_name"))
    return {**entry, "module": None} if name == _FUNCTIONAL or name.startswith("revoca>") else entry


def _with_its_module_imported(entry: dict[str, Any]) -> dict[str, Any]:
    """Importing the module of a user's layer registers it. The configuration is authenticated."""
    module, name = entry.get("module"), entry.get("registered_name")
    if module and name and not keras.saving.get_registered_object(name):
        with contextlib.suppress(ImportError):  # Keras then names what it lacks
            import_users_module(module)
    return entry
