"""LiteRT, which starts in a small share of TensorFlow's time."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import weakref
from collections.abc import Iterator

from ai_edge_litert.interpreter import Interpreter

from revoca_core.process.quiet import silenced_in_a_command

_with_threads: weakref.WeakSet[Interpreters] = weakref.WeakSet()


class Interpreters:
    """Lends each thread an interpreter of its own for one converted network, which uses `threads`."""

    def __init__(self, converted: bytes, threads: int = 1) -> None:
        self._start = functools.partial(Interpreter, model_content=converted, num_threads=threads)
        self._idle: list[Interpreter] = []
        if threads > 1:
            _with_threads.add(self)

    @contextlib.contextmanager
    def borrow(self, shape: tuple[int, ...] | None = None) -> Iterator[Interpreter]:
        """`shape` is the input's, for a network that takes several."""
        try:
            interpreter, fresh = self._idle.pop(), False
        except IndexError:
            interpreter, fresh = self._start(), True
        (source,) = interpreter.get_input_details()
        if fresh or shape not in (None, tuple(source["shape"])):
            interpreter.resize_tensor_input(source["index"], shape or source["shape"])
            with silenced_in_a_command():  # the first time in a process, LiteRT announces XNNPACK
                interpreter.allocate_tensors()
        yield interpreter
        self._idle.append(interpreter)


def _abandon_in_child() -> None:
    """A fork copies no threads, so an interpreter would wait for its own for ever, to run or to be freed."""
    for interpreters in _with_threads:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(interpreters._idle))  # never freed, not even at exit
        interpreters._idle = []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_in_child)
