"""Runs a converted encoder through LiteRT."""

from __future__ import annotations

import numpy as np

from revoca_core.interpreters import Interpreters
from revoca_core.samples import Samples
from revoca_core.threads import in_shares

_IMAGES_WORTH_A_THREAD = 4


class Encoder:
    """Turns pixels into vectors. It is safe to share between threads."""

    def __init__(self, converted: bytes) -> None:
        self._interpreters = Interpreters(converted)

    def __call__(self, samples: Samples) -> np.ndarray:
        """(samples, regions, ...) float32, NaN where a region is missing."""
        found = self.images(samples.pixels[samples.present])
        if samples.present.all():
            return found.reshape(*samples.present.shape, *found.shape[1:])
        vectors = np.full((*samples.present.shape, *found.shape[1:]), np.nan, np.float32)
        vectors[samples.present] = found
        return vectors

    def images(self, pixels: np.ndarray) -> np.ndarray:
        """From (images, height, width) uint8 to (images, ...) float32."""
        with self._interpreters.borrow() as interpreter:
            shape = interpreter.get_output_details()[0]["shape"][1:]
        vectors = np.empty((len(pixels), *shape), np.float32)
        in_shares(
            lambda share: self._fill(vectors[share], pixels[share]), len(pixels), _IMAGES_WORTH_A_THREAD
        )
        return vectors

    def _fill(self, vectors: np.ndarray, pixels: np.ndarray) -> None:
        with self._interpreters.borrow() as interpreter:
            (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
            # These give views of the interpreter's own memory, which must not outlive a statement.
            inputs, outputs = interpreter.tensor(source["index"]), interpreter.tensor(result["index"])
            for index, image in enumerate(pixels):
                inputs()[0, ..., 0] = image
                interpreter.invoke()
                vectors[index] = outputs()[0]
