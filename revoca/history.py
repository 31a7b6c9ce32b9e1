"""history.json: how a run's model was trained. Only reports read it."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from revoca import __version__
from revoca_core import devices
from revoca_core.files import write_whole

if TYPE_CHECKING:
    from revoca_core.training import Trainer

log = logging.getLogger("revoca")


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
    """Empty if the file is lost or damaged, which is no reason to go without a report."""
    try:
        return dict(json.loads((run / "history.json").read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        log.warning("%s: missing or damaged, so the report says nothing of training", run / "history.json")
        return {}
