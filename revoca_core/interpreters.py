"""LiteRT, which starts in a small share of TensorFlow's time."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator

from ai_edge_litert.interpreter import Interpreter

from revoca_core.quiet import silenced


class Interpreters:
    """Lends each thread an interpreter of its own for one converted network, which uses `threads`."""

    def __init__(self, converted: bytes, threads: int = 1) -> None:
        self._start = functools.partial(Interpreter, model_content=converted, num_threads=threads)
        self._idle: list[Interpreter] = []
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def borrow(self, shape: tuple[int, ...] | None = None) -> Iterator[Interpreter]:
        """`shape` is the input's, for a network that takes several."""
        with self._lock:
            fresh = not self._idle
            interpreter = self._start() if fresh else self._idle.pop()
        (source,) = interpreter.get_input_details()
        if fresh or shape not in (None, tuple(source["shape"])):
            interpreter.resize_tensor_input(source["index"], shape or source["shape"])
            with silenced():
                interpreter.allocate_tensors()
        yield interpreter
        self._idle.append(interpreter)
