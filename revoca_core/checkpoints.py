"""What an unfinished run keeps, sealed, in order to resume."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path

from revoca_core.files import write_whole
from revoca_core.keys import Secret, bind


class Checkpoints:
    """One sealed file for each stage of training."""

    def __init__(self, run: Path, secret: Secret) -> None:
        self._folder = run / "checkpoints"
        self._secret = secret

    def read(self, stage: str) -> bytes:
        """The stage's checkpoint, or no bytes."""
        path = self._folder / f"{stage}.sealed"
        return (
            self._secret.open(path.read_bytes(), bind("checkpoint", stage), str(path))
            if path.exists()
            else b""
        )

    def write(self, stage: str, data: bytes) -> None:
        self._folder.mkdir(exist_ok=True)
        write_whole(self._folder / f"{stage}.sealed", self._secret.seal(data, bind("checkpoint", stage)))

    def keep(self, name: str, make: Callable[[], bytes]) -> bytes:
        """A value that must stay the same across a resumption: the one kept earlier, or else a new one."""
        if not (value := self.read(f"kept-{name}")):
            self.write(f"kept-{name}", value := make())
        return value

    def has_progress(self) -> bool:
        return any(not path.name.startswith("kept-") for path in self._folder.glob("*.sealed"))

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
