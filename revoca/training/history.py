"""history.json: how a run's model was trained. Only reports read it."""

from __future__ import annotations

import json
import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from revoca.version import __version__
from revoca_core.nn import devices
from revoca_core.storage.vault import Vault

if TYPE_CHECKING:
    from revoca_core.nn.trainer import Trainer

log = logging.getLogger("revoca")

_FILE = "history.json"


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


def write_history(vault: Vault, history: dict[str, Any]) -> None:
    vault.files.write(_FILE, json.dumps(history).encode())


def read_history(vault: Vault) -> dict[str, Any]:
    """Empty if the file is lost or damaged, which is no reason to go without a report."""
    try:
        return dict(json.loads(vault.files.read(_FILE) or b""))
    except (ValueError, TypeError):
        log.warning(
            "%s/%s: missing or damaged, so the report says nothing of training", vault.location, _FILE
        )
        return {}
