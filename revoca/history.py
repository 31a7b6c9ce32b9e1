"""history.json: how a run's model was trained. Only reports read it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from revoca import __version__
from revoca_core import devices
from revoca_core.files import write_whole

if TYPE_CHECKING:
    from revoca_core.training import Trainer


def history_of(trainer: Trainer, seconds: dict[str, float]) -> dict[str, Any]:
    import keras
    import tensorflow as tf

    versions = {"Revoca": __version__, "TensorFlow": tf.__version__, "Keras": keras.__version__}
    return {
        "device": devices.describe(trainer.strategy),
        "seconds": seconds,
        "versions": {**versions, "NumPy": np.__version__},
        "losses": {stage: [float(f"{x:.4g}") for x in losses] for stage, losses in trainer.losses.items()},
    }


def write_history(run: Path, history: dict[str, Any]) -> None:
    write_whole(run / "history.json", json.dumps(history).encode())


def read_history(run: Path) -> dict[str, Any]:
    return dict(json.loads((run / "history.json").read_bytes()))
