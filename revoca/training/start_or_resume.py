"""What every training has in common: it starts a run or resumes one, under the run's lock."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from revoca.runs.checkpoints import SealedCheckpoints
from revoca.runs.keyless_run import HEADER, KeylessRun, is_taken
from revoca.runs.open_run import OpenRun
from revoca.runs.sealed_run import KeyFile, SealedRun, create_run
from revoca.training.trainers import cluster_trainer
from revoca_core.errors import InputError
from revoca_core.nn import devices
from revoca_core.recipe import Recipe
from revoca_core.storage.vault import Vault
from revoca_core.wording import option

if TYPE_CHECKING:
    from revoca_core.nn.trainer import Trainer

log = logging.getLogger("revoca")

_Recipe = TypeVar("_Recipe", bound=Recipe)


@dataclass(frozen=True)
class TrainingJob:
    """One call of `revoca.train`. It refuses a vault that holds anything but the run to resume."""

    vault: Vault
    kind: str
    recipe_name: str
    seed: int
    repeatable: bool
    resume: bool
    key_file: KeyFile

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise InputError(f"{option('seed')} must be from 0 to {2**32 - 1}; got {self.seed}")
        if is_taken(self.vault) and devices.is_chief() and not self._resumes():
            raise InputError(
                f"{self.vault.location}: exists already; choose another {option('out')}, or add "
                f"{option('resume', True)} for an unfinished run"
            )

    def as_begun(self, recipe: _Recipe) -> _Recipe:
        """The recipe without the fields that were added after the run to resume was begun."""
        begun = KeylessRun(self.vault) if self._resumes() else None
        return (
            recipe.as_of(begun.header["settings"]["fields"]) if begun and begun.kind == self.kind else recipe
        )

    def trainer(self) -> Trainer:
        return cluster_trainer(self.seed, self.repeatable)

    def carry_out(
        self,
        trainer: Trainer,
        work: Callable[[SealedRun, SealedCheckpoints], None],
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

        def tell_workers(run: OpenRun, checkpoints: SealedCheckpoints) -> bool:
            trainer.checkpoints = checkpoints
            return bool(trainer.bytes_from_chief(b"" if run.is_trained() else b"train"))

        self.carry_out_alone(work, recipe, digests, protocol, tell_workers)

    def carry_out_alone(
        self,
        work: Callable[[OpenRun, SealedCheckpoints], None],
        recipe: Recipe,
        digests: Sequence[Any],
        protocol: Mapping[str, Any],
        needs_work: Callable[[OpenRun, SealedCheckpoints], bool] = lambda run, _: not run.is_trained(),
    ) -> None:
        """The chief's part of `carry_out`. It starts no TensorFlow."""
        own = {
            "kind": self.kind,
            "recipe": self.recipe_name,
            "seed": self.seed,
            "repeatable": self.repeatable,
            "data": hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:16],
        }
        resumes, settings = (
            self._resumes(),
            json.loads(json.dumps({**own, **protocol, "fields": recipe.as_json()})),
        )
        if not resumes:
            create_run(self.vault, settings, self.key_file)
        run = OpenRun(self.vault, self.key_file)
        self._require_same(run.settings, settings)
        checkpoints = SealedCheckpoints(self.vault, run.secret)
        with self.vault.training_lock():
            if not needs_work(run, checkpoints):
                log.info("%s has finished training already", self.vault.location)
            else:
                try:
                    work(run, checkpoints)
                except Exception:
                    if not resumes and not checkpoints.has_progress():  # its name is then free again
                        checkpoints.clear()
                        self.vault.files.remove(HEADER)
                        self.vault.discard()
                    raise
            checkpoints.clear()

    def _resumes(self) -> bool:
        return self.resume and bool(self.vault.files.names(HEADER))

    def _require_same(self, begun: dict[str, Any], asked: dict[str, Any]) -> None:
        old, new = ({**each["fields"], **each, "fields": None} for each in (begun, asked))
        changed = [name for name in new if name in old and old[name] != new[name]]
        if changed == ["data"]:
            raise InputError(
                f"{option('resume')}: the data has changed since training began, or the detector or the "
                f"strangers have; put them back, or choose another {option('out')}"
            )
        if changed:
            raise InputError(
                f"{option('resume')}: {self.vault.location} began with another {', '.join(changed)}; repeat "
                "its arguments"
            )
