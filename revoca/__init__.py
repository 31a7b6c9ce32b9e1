"""Biometric templates that are stored like password hashes and revoked like passwords."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from revoca.version import __version__
from revoca_core.errors import (
    AlreadyEnrolledError,
    ImageError,
    InputError,
    MasterKeyError,
    NotCalibratedError,
    NotEnrolledError,
    RefusedError,
    RevocaError,
    TamperedError,
    TrainingError,
    UnavailableError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from revoca.api.copy import copy
    from revoca.api.evaluate import evaluate
    from revoca.api.run import Run, load
    from revoca.api.train import init, train
    from revoca.ledger.events import Event
    from revoca.pipeline.decisions import Decision

__all__ = [
    "AlreadyEnrolledError",
    "Decision",
    "Event",
    "ImageError",
    "InputError",
    "MasterKeyError",
    "NotCalibratedError",
    "NotEnrolledError",
    "RefusedError",
    "RevocaError",
    "Run",
    "TamperedError",
    "TrainingError",
    "UnavailableError",
    "UnsupportedError",
    "__version__",
    "copy",
    "evaluate",
    "init",
    "load",
    "train",
]

# Imported on first use, so that the command starts without NumPy.
_HOMES = {
    "Decision": "pipeline.decisions",
    "Event": "ledger.events",
    "copy": "api.copy",
    "Run": "api.run",
    "load": "api.run",
    "evaluate": "api.evaluate",
    "init": "api.train",
    "train": "api.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'revoca' has no attribute {name!r}")
    return getattr(import_module(f"revoca.{_HOMES[name]}"), name)
