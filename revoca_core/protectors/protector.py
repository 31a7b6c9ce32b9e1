"""The interface of a protector. It is plain NumPy, and `contract.py` says what it must do.

Vectors are an encoder's outputs for samples: (samples, regions, ..., length) float32, NaN for a missing
region. Scores are (probes, subjects) float32, higher for more alike. Those that decide are never below 0.
"""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

import numpy as np

from revoca_core.data.samples import Layout
from revoca_core.errors import UnsupportedError
from revoca_core.wording import option

# What a protector is given to enrol from if the encoder has learnt the subject's code, as in DSE.
NO_VECTORS = np.zeros(0, np.float32)


class Gallery(Protocol):
    """Enrolled templates, ready to be compared."""

    def score(self, vectors: np.ndarray) -> np.ndarray:
        """The scores by which `verify` and `identify` decide."""


class Sketcher(Protocol):
    """Makes templates and probes into float32 rows of `length`, whose products rank nearly as scores do.

    A probe's highest score must lie among its `shortlist` highest products.
    """

    length: int
    shortlist: int

    def of_templates(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> np.ndarray: ...

    def of_probes(self, vectors: np.ndarray) -> np.ndarray: ...


class Conditions(Protocol):
    """From probes' vectors and their owners (-1 for a stranger) to each condition's scores, headline first.

    A condition may give several rows for each probe, as (probes, rows, subjects), and NaN for no score.
    `deciding` names the condition by which `verify` decides, and dividing it by `unit` gives that score.
    `meanings` explains the conditions in the report.
    """

    deciding: str
    unit: int
    meanings: Mapping[str, str]

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]: ...


class Enrolled(NamedTuple):
    """Subjects in a measurement: each one's enrolment vectors, and each one's token."""

    vectors: Sequence[np.ndarray]
    tokens: Sequence[bytes]


class Leak(NamedTuple):
    """What someone with the vault and the key gets back: a figure from 0 to 1, and what it means."""

    name: str
    value: float
    meaning: str


class ServingGraph(NamedTuple):
    """The protection step in TensorFlow ops, from vectors and further inputs to the protected outputs.

    `examples` holds an example of each further input.
    """

    examples: Mapping[str, np.ndarray]
    protect: Callable[..., Mapping[str, Any]]


Encode: TypeAlias = Callable[[np.ndarray], np.ndarray]
# Sends these regions of the sample in hand to a server, with further inputs, and returns its outputs.
Ask: TypeAlias = Callable[[np.ndarray, Mapping[str, np.ndarray]], Mapping[str, np.ndarray]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protector(ABC):
    """Makes templates from vectors of `length` values, and scores vectors against templates.

    `run_token` keys whatever a run's subjects share. A subclass's own fields are its settings: they are taken
    from the recipe's fields of the same names, and stored with the run. It needs only the abstract methods.
    """

    version: ClassVar[int] = 1  # rises when stored templates or settings change their meaning

    layout: Layout
    length: int
    run_token: bytes = dataclasses.field(repr=False)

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

    def conditions(self, enrolled: Enrolled, bits: Sequence[int]) -> Conditions:
        """What `evaluate` reports, with `bits` as further lengths. By default it is what `verify` scores."""
        if bits:
            raise UnsupportedError(f"{option('bits')}: the run's protector has one length; leave it out")
        templates = [self.enrol(*pair) for pair in zip(*enrolled, strict=True)]
        return _StolenToken(self.gallery(templates, enrolled.tokens))

    def attack(self, enrolled: Enrolled, encode: Encode, photos: np.ndarray) -> Leak | None:
        """For `audit`: attacks the templates with the tokens, the encoder and strangers' regions."""
        return None

    def serving_graph(self) -> ServingGraph:
        """For `export`. A protector that has one also has `score_served`."""
        raise UnsupportedError("the run's protector has no form in TensorFlow ops; use the run locally")

    def score_served(self, gallery: Any, ask: Ask, present: np.ndarray) -> np.ndarray:
        """`gallery.score` for one sample, from the outputs of `serving_graph` on a server."""
        raise UnsupportedError("the run's protector has no form in TensorFlow ops; use the run locally")

    @classmethod
    def setting_names(cls) -> list[str]:
        shared = {field.name for field in dataclasses.fields(Protector)}
        return [field.name for field in dataclasses.fields(cls) if field.name not in shared]


STOLEN_TOKEN = "A probe is hashed with the claimed subject's token. This is what verify does."


class _StolenToken:
    deciding, unit = "stolen_token", 1
    meanings: Mapping[str, str] = {"stolen_token": STOLEN_TOKEN}

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]:
        return {self.deciding: self._gallery.score(vectors)}
