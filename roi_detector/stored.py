"""A trained detector as bytes: its settings, its Keras model, and that model converted for LiteRT."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import numpy as np

from revoca_core.arrays import dump_arrays, load_arrays
from revoca_core.interpreters import Interpreters
from revoca_core.quiet import start_tensorflow
from revoca_core.threads import cores
from roi_detector.detector import Detector, Locate
from roi_detector.recipe import DetectorRecipe

if TYPE_CHECKING:
    from roi_detector.network import FasterRCNN


def dump_detector(model: FasterRCNN) -> bytes:
    from revoca_core.lite import convert
    from revoca_core.models import dump_model

    config, converted = json.dumps(model.get_config()).encode(), convert(model.locate.get_concrete_function())
    return dump_arrays(np.frombuffer(part, np.uint8) for part in (config, dump_model(model), converted))


def load_detector(data: bytes, locate: Locate | None = None) -> Detector:
    """Ready to detect without TensorFlow: through LiteRT, or through `locate` if that is given."""
    written, _, converted = load_arrays(data)
    config = json.loads(written.tobytes())
    recipe = DetectorRecipe().updated(config["settings"])
    return Detector(tuple(config["classes"]), recipe, locate or _through_litert(converted.tobytes()))


def load_network(data: bytes) -> FasterRCNN:
    start_tensorflow()
    import roi_detector.network  # noqa: F401  registers the model's class
    from revoca_core.models import load_model

    return load_model(load_arrays(data)[1].tobytes())


def _through_litert(converted: bytes) -> Locate:
    interpreters = Interpreters(converted, min(cores(), 2))  # more would crowd photos that run side by side

    def locate(image: np.ndarray) -> list[np.ndarray]:
        with interpreters.borrow(image.shape) as interpreter:
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
            interpreter.invoke()
            return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]

    return locate
