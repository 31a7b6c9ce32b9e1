"""Runs a trained network through LiteRT, without TensorFlow."""

from __future__ import annotations

import numpy as np

from revoca_core.encoders.interpreters import Interpreters
from revoca_core.process.threads import cores, in_shares
from revoca_core.storage.arrays import bytes_array
from revoca_core.storage.parts import StoredPart

_IMAGES_WORTH_A_THREAD = 4


class LiteRtEncoder:
    """An `Encoder` from a network that was `converted` for LiteRT.

    A network that is large enough to gain by it gives each of a few images several `threads`.
    """

    name, version = "litert", 1

    def __init__(self, converted: bytes, length: int, classifies: bool = False, threads: int = 1) -> None:
        self._converted, self.length, self.classifies = converted, length, classifies
        self._threads, self._for_many = threads, Interpreters(converted)
        self._for_few = Interpreters(converted, min(threads, cores())) if threads > 1 else self._for_many

    def stored(self) -> StoredPart:
        settings = {"length": self.length, "classifies": self.classifies, "threads": self._threads}
        return StoredPart(self.name, self.version, settings, {"network": bytes_array(self._converted)})

    @classmethod
    def restore(cls, part: StoredPart) -> LiteRtEncoder:
        return cls(part.arrays["network"].tobytes(), **part.settings)

    def encode(self, regions: np.ndarray) -> np.ndarray:
        interpreters = self._for_few if len(regions) < 2 * _IMAGES_WORTH_A_THREAD else self._for_many
        with interpreters.borrow() as interpreter:
            shape = interpreter.get_output_details()[0]["shape"][1:]
        vectors = np.empty((len(regions), *shape), np.float32)

        def fill(share: slice) -> None:
            self._fill(interpreters, vectors[share], regions[share])

        in_shares(fill, len(regions), _IMAGES_WORTH_A_THREAD)
        return vectors

    def _fill(self, interpreters: Interpreters, vectors: np.ndarray, regions: np.ndarray) -> None:
        with interpreters.borrow() as interpreter:
            (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
            # These give views of the interpreter's own memory, which must not outlive a statement.
            inputs, outputs = interpreter.tensor(source["index"]), interpreter.tensor(result["index"])
            for index, region in enumerate(regions):
                inputs().reshape(region.shape)[...] = region
                interpreter.invoke()
                vectors[index] = outputs()[0]
