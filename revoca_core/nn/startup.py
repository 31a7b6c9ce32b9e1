"""Starts TensorFlow without its chatter."""

from __future__ import annotations

import functools
import logging
import os

from revoca_core.process.quiet import silenced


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
