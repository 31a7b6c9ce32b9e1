"""A user's network that comes with its weights. Keras is imported only when it is needed."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revoca_core.errors import InputError
from revoca_core.paths import path_of
from revoca_core.recipe import Function
from revoca_core.wording import field, option

if TYPE_CHECKING:
    import keras

_AN_OBJECT = "keras.Model"  # what a run stores for a model that had no file


@dataclass(frozen=True)
class Pretrained(Function):
    """Every call gives a new copy of `model`, or else of the model in the file `path`."""

    model: keras.Model | None = None

    @classmethod
    def of(cls, given: Any) -> Pretrained | None:
        """None unless a Keras model is `given`, or the path of one, or what a run stores for one."""
        if "keras" in sys.modules and isinstance(given, sys.modules["keras"].Model):
            return cls(_AN_OBJECT, _AN_OBJECT, given)
        if isinstance(given, os.PathLike) or (isinstance(given, str) and given.endswith(".keras")):
            return cls(path := str(path_of(given).expanduser()), path)
        return cls(given, given) if isinstance(given, str) and given == _AN_OBJECT else None

    def __call__(self, *args: Any) -> keras.Model:
        import keras

        import fdfnet_tf.layers  # these register the layers of an encoder that Revoca trained
        import fdfnet_tf.mirroring  # noqa: F401
        from revoca_core.nn.serialisation import dump_model, load_model

        if self.model is not None:
            return load_model(dump_model(self.model))
        with self._opening():
            return keras.saving.load_model(self.path, compile=False)

    def input_fields(self) -> dict[str, Any]:
        """The recipe's `size` and `colour`, as far as the model's input fixes them."""
        match self._saved_input_shape() if self.model is None else getattr(self.model, "input_shape", None):
            case (_, int(height), int(width), *channels):
                return {"size": (height, width), "colour": channels == [3]}
            case (_, _, _, 3):
                return {"colour": True}
        return {}

    def _saved_input_shape(self) -> list[int | None] | None:
        """None for a subclassed model. TensorFlow must not start before training has chosen its devices."""
        with self._opening(), zipfile.ZipFile(self.path) as archive:
            match json.loads(archive.read("config.json")):
                case {"config": {"layers": [{"config": {"batch_shape": list(shape)}}, *_]}}:
                    return shape
        return None

    @contextlib.contextmanager
    def _opening(self) -> Iterator[None]:
        if self.path == _AN_OBJECT:
            raise InputError(
                "further networks would start from the Keras model that this run was given, which it does "
                f"not keep; calibrate with {option('strangers')}, or train again"
            )
        if not Path(self.path).is_file():
            raise InputError(
                f"{self.path}: no such file, and the network starts from it; put it there, or for a run that "
                f"is trained already, calibrate with {option('strangers')}"
            )
        try:
            yield
        except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.path}: Keras cannot open it as a .keras file; if it has layers of your own, let "
                f"{field('network')} be a function that registers them and loads it"
            ) from error
