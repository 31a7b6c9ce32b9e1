"""What every training has in common: the run's folder, its lock, and resuming."""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from revoca.locking import exclusive
from revoca_core import devices
from revoca_core.checkpoints import Checkpoints
from revoca_core.errors import RevocaError
from revoca_core.folder import HEADER, RunFolder
from revoca_core.quiet import start_tensorflow
from revoca_core.recipe import Recipe
from revoca_core.store import KeyFile, Store

if TYPE_CHECKING:
    from revoca_core.training import Trainer

log = logging.getLogger("revoca")

_Recipe = TypeVar("_Recipe", bound=Recipe)


@dataclass(frozen=True)
class Job:
    """One call of `revoca.train`. It refuses an `out` that holds anything but the run to resume."""

    out: Path
    kind: str
    recipe_name: str
    seed: int
    repeatable: bool
    resume: bool
    key_file: KeyFile

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise RevocaError(f"--seed must be from 0 to {2**32 - 1}; got {self.seed}")
        taken = self.out.is_file() or any(self.out.glob("[!.]*"))
        if taken and devices.is_chief() and not self._resumes():
            raise RevocaError(
                f"{self.out}: exists already; choose another --out, or --resume an unfinished run"
            )

    def as_begun(self, recipe: _Recipe) -> _Recipe:
        """The recipe without the fields that were added after the run to resume was begun."""
        begun = RunFolder(self.out) if self._resumes() else None
        return recipe.as_of(begun.settings["fields"]) if begun and begun.kind == self.kind else recipe

    def trainer(self) -> Trainer:
        start_tensorflow()
        import tensorflow as tf

        from revoca_core.training import Trainer

        if self.repeatable and tf.config.list_physical_devices("GPU"):
            tf.config.experimental.enable_op_determinism()
        return Trainer(self.seed)

    def carry_out(
        self,
        trainer: Trainer,
        work: Callable[[Store, Checkpoints], None],
        assist: Callable[[], object],
        recipe: Recipe,
        digests: Sequence[Any],
        **protocol: Any,
    ) -> None:
        """Calls `work` on a new run, or on an unfinished one with the same settings and data.

        Workers other than the chief call `assist`, once the chief has told them that there is work to do.
        """
        if not devices.is_chief():
            if trainer.bytes_from_chief(b""):
                assist()
            return
        own = {
            "kind": self.kind,
            "recipe": self.recipe_name,
            "seed": self.seed,
            "repeatable": self.repeatable,
            "data": hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:16],
        }
        resumes = self._resumes()
        store = self._open(json.loads(json.dumps({**own, **protocol, "fields": recipe.as_json()})))
        checkpoints = Checkpoints(store.path, store.secret)
        with exclusive(store):
            if not trainer.bytes_from_chief(b"" if store.is_trained() else b"train"):
                log.info("%s has finished training already", self.out)
            else:
                try:
                    work(store, checkpoints)
                except Exception:
                    if not resumes and not checkpoints.has_progress():
                        self._discard(checkpoints)
                    raise
            checkpoints.clear()

    def _resumes(self) -> bool:
        return self.resume and (self.out / HEADER).exists()

    def _open(self, settings: dict[str, Any]) -> Store:
        if not self._resumes():
            return Store.create(self.out, settings, self.key_file)
        store = Store(self.out, self.key_file)
        old, new = ({**each["fields"], **each, "fields": None} for each in (store.settings, settings))
        changed = [name for name in new if name in old and old[name] != new[name]]
        if changed == ["data"]:
            raise RevocaError(
                "--resume: the data has changed since training began, or the detector or the strangers have; "
                "put them back, or choose another --out"
            )
        if changed:
            raise RevocaError(
                f"--resume: {self.out} began with another {', '.join(changed)}; repeat its command"
            )
        return store

    def _discard(self, checkpoints: Checkpoints) -> None:
        """Takes back a run that failed before it had anything to resume, so that its name is free."""
        checkpoints.clear()
        for name in ("vault.sqlite", ".training.lock", HEADER):
            (self.out / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.out.rmdir()
