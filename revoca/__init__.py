"""Biometric templates that are stored like password hashes and revoked like passwords."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from revoca_core.errors import RefusedError, RevocaError

if TYPE_CHECKING:
    from revoca.decisions import Decision
    from revoca.evaluation import evaluate
    from revoca.run import Run, load
    from revoca.training import train

__version__ = "0.1.0"
__all__ = ["Decision", "RefusedError", "RevocaError", "Run", "evaluate", "load", "train"]

# Imported on first use, so that the command starts without NumPy.
_HOMES = {"Decision": "decisions", "Run": "run", "load": "run", "evaluate": "evaluation", "train": "training"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'revoca' has no attribute {name!r}")
    return getattr(import_module(f"revoca.{_HOMES[name]}"), name)
