"""Keeps the start-up chatter of TensorFlow and LiteRT off the terminal."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import threading
from collections.abc import Iterator

_redirecting = threading.RLock()


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops what is written to standard error, by native code too, which obeys no setting."""
    with _redirecting, open(os.devnull, "wb") as sink:
        sys.stderr.flush()
        saved = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)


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
