"""Starts TensorFlow and makes a trainer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from revoca_core.nn import devices
from revoca_core.nn.startup import start_tensorflow

if TYPE_CHECKING:
    from revoca_core.nn.trainer import Checkpoints, Trainer


def cluster_trainer(seed: int, repeatable: bool) -> Trainer:
    """A trainer on every machine of TF_CONFIG, or else on this one."""
    start_tensorflow()
    import tensorflow as tf

    from revoca_core.nn.trainer import Trainer

    if repeatable and tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    return Trainer(seed)


def local_trainer(seed: int, checkpoints: Checkpoints | None = None) -> Trainer:
    """A trainer on this machine's devices, for work in which no other worker takes part."""
    start_tensorflow()
    from revoca_core.nn.trainer import Trainer

    return Trainer(seed, checkpoints, devices.local_strategy())
