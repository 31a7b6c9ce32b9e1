"""What an unfinished run keeps, sealed, in order to resume."""

from __future__ import annotations

from collections.abc import Callable

from revoca.runs import format_1
from revoca_core.crypto.keys import Secret, bind
from revoca_core.storage.vault import Vault


class SealedCheckpoints:
    """One sealed file for each stage of training."""

    def __init__(self, vault: Vault, secret: Secret) -> None:
        self._vault, self._secret = vault, secret

    def read(self, stage: str) -> bytes:
        """The stage's checkpoint, or no bytes."""
        sealed = self._vault.files.read(name := _file_of(stage))
        if sealed is None:
            return b""
        data = self._secret.open(sealed, bind("checkpoint", stage), f"{self._vault.location}/{name}")
        return format_1.checkpoint(data)

    def write(self, stage: str, data: bytes) -> None:
        self._vault.files.write(_file_of(stage), self._secret.seal(data, bind("checkpoint", stage)))

    def keep(self, name: str, make: Callable[[], bytes]) -> bytes:
        """A value that must stay the same across a resumption: the one kept earlier, or else a new one."""
        if not (value := self.read(f"kept-{name}")):
            self.write(f"kept-{name}", value := make())
        return value

    def has_progress(self) -> bool:
        names = self._vault.files.names
        return bool(set(names(_file_of("*"))) - set(names(_file_of("kept-*"))))

    def clear(self) -> None:
        for name in self._vault.files.names("checkpoints/*"):
            self._vault.files.remove(name)


def _file_of(stage: str) -> str:
    return f"checkpoints/{stage}.sealed"
