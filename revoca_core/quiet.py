"""Keeps the start-up chatter of TensorFlow and LiteRT off the terminal."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import threading
from collections.abc import Iterator

from revoca_core import forks, standard_error

_redirecting = threading.RLock()


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops what is written to standard error, by native code too, which obeys no setting."""
    standard_error.reserve_descriptors()
    with forks.postponed(give_way=False), _redirecting, open(os.devnull, "wb") as sink:
        _flush()
        saved = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            _flush()
            os.dup2(saved, 2)
            os.close(saved)


def _flush() -> None:
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):  # it is full, or closed
            sys.stderr.flush()


def _unlock_in_child() -> None:
    """A fork that gave up waiting has copied the lock without the thread that holds it."""
    global _redirecting
    _redirecting = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


@functools.cache
def start_tensorflow() -> None:
    """Imports TensorFlow and Keras quietly. Call it before importing a module that needs them."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    with silenced():
        import keras  # noqa: F401
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.ERROR)
