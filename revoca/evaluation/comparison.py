"""What is varied on the same features: the protector, and the draw of the tokens."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from revoca.evaluation.spread import main_figures
from revoca.pipeline.protectors import ProtectorChoice, chosen_protector, for_run, protector_name
from revoca.runs.open_run import OpenRun
from revoca_core.crypto.streams import stream
from revoca_core.errors import InputError, UnsupportedError
from revoca_core.protectors.population import Population
from revoca_core.protectors.protector import Protector
from revoca_core.protectors.units import features_of
from revoca_core.wording import option

MOST_REPEATS = 1000

_Result = TypeVar("_Result", bound=Any)


@dataclass(frozen=True)
class Comparison:
    """Without `protectors` the run's own is measured. `bits` are further lengths."""

    protectors: Sequence[ProtectorChoice] = ()
    repeats: int = 1
    bits: Sequence[int] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.repeats, Integral) or self.repeats not in range(1, MOST_REPEATS + 1):
            raise InputError(
                f"{option('repeats')} must be a whole number from 1 to {MOST_REPEATS:,}; got {self.repeats!r}"
            )

    @property
    def varies(self) -> bool:
        return bool(self.protectors) or self.repeats > 1

    def require_possible(self, run: OpenRun) -> None:
        """Refuses now what would be refused after the features are encoded."""
        if self.varies and run.scheme.enrolment != "direct":
            raise UnsupportedError(
                f"the network of {run.kind} has learnt its codes; leave out {option('protector')} and "
                f"{option('repeats')}, and compare several runs"
            )
        for choice in self.protectors:
            if protector_name(chosen := chosen_protector(choice, run.settings["fields"], {})) == "dse_hash":
                raise InputError("dse_hash goes with the network of dse alone; choose another protector")
            chosen.with_lengths(self.bits)

    def measure(
        self,
        run: OpenRun,
        own: Protector,
        enrolled: Sequence[np.ndarray],
        measured: Callable[[Protector, int], _Result],
    ) -> dict[str, _Result]:
        """By each protector's label, what is `measured` at draw 0, with the figures of the further draws."""
        return {
            label: dataclasses.replace(
                measured(protector, 0),
                further_draws=[main_figures(measured(protector, n).metrics) for n in range(1, self.repeats)],
            )
            for label, protector in self._labelled(run, own, enrolled).items()
        }

    def _labelled(self, run: OpenRun, own: Protector, enrolled: Sequence[np.ndarray]) -> dict[str, Protector]:
        """The name of the run's `own` protector stands for that one, with its settings."""

        @functools.cache
        def population() -> Population:
            if run.kind == "face" and not run.settings["fields"]["encoder"]:
                from revoca_core.faces.shipped import shipped_population

                return shipped_population()
            return own.population or Population.fit(
                features_of(own.layout, np.concatenate(enrolled)), len(enrolled)
            )

        def made(choice: ProtectorChoice) -> Protector:
            if choice == protector_name(own):
                return own
            chosen = chosen_protector(choice, run.settings["fields"], {})
            return for_run(chosen, own.layout, own.length, own.run_token, population)

        protectors = list(map(made, self.protectors))
        counts = Counter(map(protector_name, protectors))
        return {_label(one, counts[protector_name(one)] > 1): one for one in protectors} or {"": own}


def redrawn(protector: Protector, tokens: Sequence[bytes], draw: int) -> tuple[Protector, Sequence[bytes]]:
    """Draw 0 is the run's own."""
    if not draw:
        return protector, tokens
    run_token, *fresh = (stream(token, f"draw {draw}", 32) for token in (protector.run_token, *tokens))
    return dataclasses.replace(protector, run_token=run_token), fresh


def _label(protector: Protector, with_settings: bool) -> str:
    settings = " ".join(f"{name}={value}" for name, value in protector.settings.items())
    return f"{protector_name(protector)} {settings}" if with_settings else protector_name(protector)
