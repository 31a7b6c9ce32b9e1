"""The commitment behind the interface of a protector.

A probe scores 0 unless it leads to the very code. The code then unlocks the enrolled features for a moment,
and the score is their cosine with the probe's. So a threshold holds the stated rate at any length of code.
"""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Sequence
from typing import Self

import numpy as np

from revoca_core.errors import InputError
from revoca_core.protectors.commitment import attacks
from revoca_core.protectors.commitment.binding import Binding, SlowHash, helper_of
from revoca_core.protectors.measuring import Enrolled, Gallery, Recovery, Theft
from revoca_core.protectors.population import Population
from revoca_core.protectors.protector import Protector
from revoca_core.protectors.units import CosineGallery, features_of, mean_features, vectors_of

_LEAST_KIBIBYTES = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Commitment(Protector):
    """`bits` is the length of a new subject's code. `kibibytes` and `passes` are the cost of Argon2id."""

    searchable = False  # each template would cost a slow hash
    uses_population = True
    follows_cosine = True

    bits: int = 18
    kibibytes: int = 49_152
    passes: int = 2

    def __post_init__(self) -> None:
        self.require("bits", range(12, 64 + 1))
        self.require("kibibytes", range(_LEAST_KIBIBYTES, 2**22 + 1))
        self.require("passes", range(1, 100 + 1))
        if self.length and 2 * self.bits > (values := self.shape[0] * self.shape[1]):
            raise InputError(
                f"a code of {self.bits} bits needs features that vary in {2 * self.bits} directions, and "
                f"these have {values}; choose fewer bits, or another protector"
            )

    @functools.cached_property
    def people(self) -> Population:
        return self.population or Population.uniform(self.length)

    @property
    def shape(self) -> tuple[int, int]:
        return self.layout.units, len(self.people.deviations)

    def binding(self, token: bytes, bits: int) -> Binding:
        return Binding(token, bits, self.shape, SlowHash(self.kibibytes, self.passes))

    def whitened(self, features: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self.people.whitened(features)).astype(np.float32)

    def restored(self, whitened: np.ndarray) -> np.ndarray:
        """The inverse of `whitened`."""
        return np.where(whitened.any(axis=-1, keepdims=True), self.people.restored(whitened), np.nan).astype(
            np.float32
        )

    def enrol(self, vectors: np.ndarray, token: bytes) -> bytes:
        """The code is random. If it followed from the token, the key would give it away."""
        message = np.frombuffer(os.urandom(self.bits), np.uint8) & 1
        whitened = self.whitened(mean_features(self.layout, vectors))
        return self.binding(token, self.bits).template(whitened, message)

    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> Gallery:
        return _Commitments(self, templates, tokens)

    def compare(self, presented: bytes, stored: bytes) -> float:
        return float(presented == stored)

    def for_subject(self, bits: int) -> Self:
        return dataclasses.replace(self, bits=bits)

    def behind(self, template: bytes) -> Self:
        return self if template[0] == self.bits else self.for_subject(template[0])

    def for_trials(self) -> Self:
        return dataclasses.replace(self, kibibytes=_LEAST_KIBIBYTES, passes=1)

    def trial_gallery(self, enrolled: Enrolled) -> Gallery:
        return _LikelyOnes(self.for_trials(), enrolled)

    def calibration_gallery(self, enrolled: Enrolled) -> Gallery:
        """The scores as if every probe led to the code."""
        return _Unlocked(self, [self.whitened(mean_features(self.layout, own)) for own in enrolled.vectors])

    def linkages(self, templates: Sequence[bytes]) -> dict[str, np.ndarray]:
        helpers = np.stack([helper_of(template) for template in templates])
        return {
            **super().linkages(templates),
            "helper data": helpers,
            "sorted magnitudes": np.sort(abs(helpers)),
        }

    def inversions(self, theft: Theft) -> list[Recovery]:
        targets, others = self._targets(theft), self.whitened(features_of(self.layout, theft.other_people))
        return [
            self._recovery("trying other people's samples", *attacks.trying_samples(targets, others)),
            self._recovery("going through the codes", *attacks.going_through_codes(targets, others)),
        ]

    def joint_inversions(self, thefts: Sequence[Theft]) -> list[Recovery]:
        result = attacks.matching_magnitudes(*map(self._targets, thefts[:2]))
        return [self._recovery("ranking the codes by a second template", *result)]

    def _targets(self, theft: Theft) -> list[attacks.Target]:
        binding = functools.cache(self.binding)
        return [
            attacks.Target(
                binding(token, template[0]),
                binding(token, template[0]).helper(template),
                self.whitened(mean_features(self.layout, own)),
            )
            for template, token, own in zip(theft.templates, theft.tokens, theft.enrolled, strict=True)
        ]

    def _recovery(self, attack: str, whitened: np.ndarray, seconds: float) -> Recovery:
        return Recovery(attack, vectors_of(self.layout, self.restored(whitened)), seconds)


class _Unlocked:
    """Scores against features that are at hand in their whitened form."""

    def __init__(self, protector: Commitment, whitened: Sequence[np.ndarray]) -> None:
        self._plain = CosineGallery(protector.layout, [protector.restored(own) for own in whitened])

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return self._plain.score(vectors).clip(0, 1)


@dataclasses.dataclass
class _Commitments:
    protector: Commitment
    templates: Sequence[bytes]
    tokens: Sequence[bytes]

    def score(self, vectors: np.ndarray) -> np.ndarray:
        protector, scores = self.protector, np.zeros((len(vectors), len(self.tokens)), np.float32)
        probes = protector.whitened(features_of(protector.layout, vectors))
        for column, (template, token) in enumerate(zip(self.templates, self.tokens, strict=True)):
            binding = protector.binding(token, template[0])
            for row, probe in enumerate(probes):
                if (enrolled := binding.opened(template, probe)) is not None:
                    scores[row, column] = _Unlocked(protector, [enrolled]).score(vectors[row, None]).item()
        return scores


class _LikelyOnes:
    """Knows the enrolled features, and so spares the probes that cannot reach `least_agreement`."""

    def __init__(self, protector: Commitment, enrolled: Enrolled) -> None:
        self._protector, self._enrolled = protector, enrolled
        self._whitened = np.array(
            [protector.whitened(mean_features(protector.layout, v)) for v in enrolled.vectors]
        )

    def score(self, vectors: np.ndarray) -> np.ndarray:
        protector, scores = self._protector, np.zeros((len(vectors), len(self._whitened)), np.float32)
        if not scores.size:
            return scores
        probes = protector.whitened(features_of(protector.layout, vectors))
        agreements = np.tensordot(probes, self._whitened, ((1, 2), (1, 2)))
        likely = agreements >= 0.99 * protector.binding(b"", protector.bits).least_agreement  # float16 rounds
        for column in np.flatnonzero(likely.any(axis=0)).tolist():
            own, token, rows = (
                self._enrolled.vectors[column],
                self._enrolled.tokens[column],
                likely[:, column],
            )
            scores[rows, column] = protector.gallery([protector.enrol(own, token)], [token]).score(
                vectors[rows]
            )[:, 0]
        return scores
