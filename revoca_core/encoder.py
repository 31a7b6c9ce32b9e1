"""Runs a converted encoder through LiteRT, which starts in a small share of TensorFlow's time."""

from __future__ import annotations

import os
import threading

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from revoca_core.quiet import silenced
from revoca_core.samples import Samples

_IMAGES_WORTH_A_THREAD = 4


class Encoder:
    """Turns pixels into vectors. It is safe to share between threads."""

    def __init__(self, converted: bytes) -> None:
        self._converted = converted
        self._idle: list[Interpreter] = []
        self._lock = threading.Lock()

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
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = min(cores, len(pixels) // _IMAGES_WORTH_A_THREAD)
        if threads <= 1:
            return self._run(pixels)
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(self._run, np.array_split(pixels, threads))))

    def _run(self, pixels: np.ndarray) -> np.ndarray:
        with self._lock:
            interpreter = self._idle.pop() if self._idle else self._start()
        (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
        vectors = np.empty((len(pixels), *result["shape"][1:]), np.float32)
        for index, image in enumerate(pixels.astype(np.float32)[:, None, ..., None]):
            interpreter.set_tensor(source["index"], image)
            interpreter.invoke()
            vectors[index] = interpreter.get_tensor(result["index"])[0]
        self._idle.append(interpreter)
        return vectors

    def _start(self) -> Interpreter:
        with silenced():
            interpreter = Interpreter(model_content=self._converted, num_threads=1)
            interpreter.allocate_tensors()
        return interpreter
