"""A trained detector in its stored form, which runs through LiteRT."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from revoca_core.encoders.interpreters import Interpreters
from revoca_core.process.threads import cores
from revoca_core.storage.arrays import bytes_array
from revoca_core.storage.parts import StoredPart, require_version
from roi_detector.detector import Detector, Locate

if TYPE_CHECKING:
    from roi_detector.network.faster_rcnn import FasterRCNN

NAME, VERSION = "faster_rcnn", 1


def store_detector(model: FasterRCNN) -> StoredPart:
    """Its setting "id" tells it from every other detector."""
    from revoca_core.nn.conversion import convert

    network = convert(model.locate.get_concrete_function())
    settings = {
        "id": hashlib.sha256(network).hexdigest(),
        "classes": list(model.classes),
        "size": model.recipe.size,
        "threshold": model.recipe.threshold,
    }
    return StoredPart(NAME, VERSION, settings, {"network": bytes_array(network)})


def restore_detector(part: StoredPart) -> Detector:
    """Ready to detect without TensorFlow."""
    require_version(part, VERSION)
    settings, locate = part.settings, _through_litert(part.arrays["network"].tobytes())
    return Detector(tuple(settings["classes"]), settings["size"], settings["threshold"], locate)


def _through_litert(converted: bytes) -> Locate:
    interpreters = Interpreters(converted, min(cores(), 2))  # more would crowd photos that run side by side

    def locate(image: np.ndarray) -> list[np.ndarray]:
        with interpreters.borrow(image.shape) as interpreter:
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
            interpreter.invoke()
            return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]

    return locate
