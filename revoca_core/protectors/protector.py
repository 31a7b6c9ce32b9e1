"""The interface of a protector. It is plain NumPy, and `contract.py` says what it must do.

Vectors are an encoder's outputs for samples: (samples, regions, ..., length) float32, NaN for a missing
region. Scores are (probes, subjects) float32, higher for more alike. Those that decide are never below 0.
"""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from revoca_core.data.samples import Layout
from revoca_core.errors import InputError, UnsupportedError
from revoca_core.protectors.measuring import (
    Conditions,
    Encode,
    Enrolled,
    Gallery,
    GalleryConditions,
    Leak,
    Recovery,
    Theft,
)
from revoca_core.protectors.population import Population
from revoca_core.protectors.units import CosineGallery, mean_features
from revoca_core.wording import option

# What a protector is given to enrol from if the encoder has learnt the subject's code, as in DSE.
NO_VECTORS = np.zeros(0, np.float32)


class Sketcher(Protocol):
    """Makes templates and probes into float32 rows of `length`, whose products rank nearly as scores do.

    A probe's highest score must lie among its `shortlist` highest products.
    """

    length: int
    shortlist: int

    def of_templates(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> np.ndarray: ...

    def of_probes(self, vectors: np.ndarray) -> np.ndarray: ...


class ServingGraph(NamedTuple):
    """The protection step in TensorFlow ops, from vectors and further inputs to the protected outputs.

    `examples` holds an example of each further input.
    """

    examples: Mapping[str, np.ndarray]
    protect: Callable[..., Mapping[str, Any]]


# Sends these regions of the sample in hand to a server, with further inputs, and returns its outputs.
Ask: TypeAlias = Callable[[np.ndarray, Mapping[str, np.ndarray]], Mapping[str, np.ndarray]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protector(ABC):
    """Makes templates from vectors of `length` values, and scores vectors against templates.

    A subclass needs only the abstract methods. Its own fields are its settings, which are stored with the
    run as JSON. The run fills in the four fields below. `run_token` keys whatever its subjects share.
    """

    version: ClassVar[int] = 1  # rises when stored templates or settings change their meaning
    searchable: ClassVar[bool] = True  # whether a probe can be scored against everybody
    uses_population: ClassVar[bool] = False
    # If scores depend on the angle between vectors alone, a face run can work out its thresholds.
    follows_cosine: ClassVar[bool] = False

    layout: Layout = dataclasses.field(default_factory=Layout)
    length: int = 0
    run_token: bytes = dataclasses.field(default=b"", repr=False)
    population: Population | None = dataclasses.field(default=None, repr=False, compare=False)

    @abstractmethod
    def enrol(self, vectors: np.ndarray, token: bytes) -> bytes:
        """One subject's template. All templates are of one size."""

    @abstractmethod
    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> Gallery:
        """These subjects' templates, each with its token."""

    @abstractmethod
    def compare(self, presented: bytes, stored: bytes) -> float:
        """The score that a template would get if it were presented in place of a protected probe."""

    def sketcher(self) -> Sketcher | None:
        """For a fast search. Without one, a search scores every template."""
        return None

    def for_subject(self, bits: int) -> Self:
        """One that enrols a subject with a length of their own. This one must score the result."""
        raise UnsupportedError(f"{option('bits')}: the run's protector has one length for all; leave it out")

    def behind(self, template: bytes) -> Self:
        """The one that made this template, which may have come from `for_subject`."""
        return self

    def held_by(self, token: bytes) -> Self:
        """The protector of a subject who holds their token. It shares nothing with anybody else's."""
        return dataclasses.replace(self, run_token=token)

    def for_trials(self) -> Self:
        """One that gives the same scores, without work that is only there to slow a thief."""
        return self

    def trial_gallery(self, enrolled: Enrolled) -> Gallery:
        """The scores that `verify` would give against these subjects, for measuring."""
        return self.gallery([self.enrol(*pair) for pair in zip(*enrolled, strict=True)], enrolled.tokens)

    def calibration_gallery(self, enrolled: Enrolled) -> Gallery:
        """Graded scores, to set thresholds and judge mixtures by. None is below that of `trial_gallery`."""
        return self.trial_gallery(enrolled)

    def conditions(self, enrolled: Enrolled, bits: Sequence[int]) -> Conditions:
        """What `evaluate` reports, with `bits` as further lengths."""
        galleries = {
            "stolen_token": self.trial_gallery(enrolled),
            "unprotected": CosineGallery(
                self.layout, [mean_features(self.layout, v) for v in enrolled.vectors]
            ),
        }
        for length, other in self.with_lengths(bits).items():
            galleries[f"stolen_token@{length}"] = other.trial_gallery(enrolled)
        return GalleryConditions(galleries)

    def with_lengths(self, bits: Sequence[int]) -> dict[int, Self]:
        """A copy for each of these values of the setting `bits`."""
        if bits and "bits" not in self.setting_names():
            raise UnsupportedError(
                f"{option('bits')}: {type(self).__name__} has no such setting; leave it out"
            )
        return {length: dataclasses.replace(self, **{"bits": length}) for length in bits}  # type: ignore[arg-type]

    def linkages(self, templates: Sequence[bytes]) -> dict[str, np.ndarray]:
        """For `audit`: by the name of each way to link templates without their tokens, a row for each.

        The audit takes templates whose rows lie close together for one person's.
        """
        bits = np.unpackbits(np.frombuffer(b"".join(templates), np.uint8)).reshape(len(templates), -1)
        return {"equal bits": bits, "number of ones": bits.sum(axis=1, keepdims=True)}

    def inversions(self, theft: Theft) -> list[Recovery]:
        """For `audit`: the strongest attacks that get vectors back from templates."""
        return []

    def joint_inversions(self, thefts: Sequence[Theft]) -> list[Recovery]:
        """For `audit`: attacks on several templates of each subject, beyond averaging their `inversions`."""
        return []

    def attack(self, enrolled: Enrolled, encode: Encode, photos: np.ndarray) -> Leak | None:
        """For `audit`: an attack on the encoder, with the tokens and strangers' regions."""
        return None

    def serving_graph(self) -> ServingGraph:
        """For `export`. A protector that has one also has `score_served`."""
        raise UnsupportedError("the run's protector has no form in TensorFlow ops; use the run locally")

    def score_served(self, gallery: Any, ask: Ask, present: np.ndarray) -> np.ndarray:
        """`gallery.score` for one sample, from the outputs of `serving_graph` on a server."""
        raise UnsupportedError("the run's protector has no form in TensorFlow ops; use the run locally")

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.setting_names()}

    def require(self, setting: str, allowed: range) -> None:
        """Refuses a setting outside its range."""
        if not isinstance(value := getattr(self, setting), Integral) or value not in allowed:
            steps = f"a multiple of {allowed.step}, " if allowed.step > 1 else "a whole number "
            raise InputError(
                f"{setting} must be {steps}from {allowed[0]:,} to {allowed[-1]:,}; got {value!r}"
            )

    @classmethod
    def setting_names(cls) -> list[str]:
        shared = {field.name for field in dataclasses.fields(Protector)}
        return [field.name for field in dataclasses.fields(cls) if field.name not in shared]
