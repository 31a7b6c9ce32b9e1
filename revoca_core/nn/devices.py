"""Where training runs: the tf.distribute strategy, and the precision that the hardware gains from."""

from __future__ import annotations

import functools
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revoca_core.errors import InputError

if TYPE_CHECKING:
    import tensorflow as tf


def _cluster() -> dict[str, Any]:
    try:
        return dict(json.loads(os.environ.get("TF_CONFIG") or "{}"))
    except (ValueError, TypeError):
        raise InputError("TF_CONFIG is not a JSON object; correct it or unset it") from None


def is_chief() -> bool:
    """Whether this process holds the key and writes the run. It does unless TF_CONFIG names another."""
    config = _cluster()
    task = config.get("task", {})
    leader = "chief" if "chief" in config.get("cluster", {}) else "worker"
    return not task or (task.get("type"), task.get("index", 0)) == (leader, 0)


@functools.cache
def strategy() -> tf.distribute.Strategy:
    """Every machine of TF_CONFIG, or else this one."""
    import tensorflow as tf

    return tf.distribute.MultiWorkerMirroredStrategy() if _cluster().get("cluster") else local_strategy()


def local_strategy() -> tf.distribute.Strategy:
    """Every GPU of this machine, or else its CPU."""
    import tensorflow as tf

    if _cluster().get("cluster"):  # TensorFlow lists the whole cluster's devices then
        return tf.distribute.get_strategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()


def precision() -> str:
    """The Keras dtype policy for training: mixed where the processor has the instructions for it."""
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        oldest = min(
            tf.config.experimental.get_device_details(g).get("compute_capability", (0,)) for g in gpus
        )
        return "mixed_bfloat16" if oldest >= (8,) else "mixed_float16" if oldest >= (7,) else "float32"
    cpu = Path("/proc/cpuinfo")
    return "mixed_bfloat16" if cpu.exists() and "avx512_bf16" in cpu.read_text() else "float32"


def describe(chosen: tf.distribute.Strategy) -> str:
    """For example "2 x GPU, mixed_bfloat16"."""
    import tensorflow as tf

    kind = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
    return f"{chosen.num_replicas_in_sync} x {kind}, {precision()}"
