"""Where files may be written, and writing one whole or not at all."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeAlias

from revoca_core.errors import RevocaError

Place: TypeAlias = str | os.PathLike[str]  # a file or folder, as a caller names it


def require_outside(path: Path, run: Path, what: str) -> None:
    """Refuses to put `what` inside a run, whose folder must give nothing away."""
    if path.resolve().is_relative_to(run.resolve()):
        raise RevocaError(
            f"{path}: {what} inside the run would be stolen with it; name a place outside the run"
        )


def write_whole(path: Path, data: bytes, *, replace: bool = True) -> None:
    """Writes for the owner alone. Without `replace`, an existing file raises FileExistsError."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # the new name must outlive a power cut too
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
