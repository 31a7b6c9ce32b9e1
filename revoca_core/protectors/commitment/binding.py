"""Binds a code to features, and gets it back with features that are alike.

A template is one byte for the code's length, the code's slow hash, and the helper data as float16. The helper
data are the whitened features, rotated by the token, with their signs flipped by the code's codeword.
"""

from __future__ import annotations

import hmac
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from revoca_core.crypto.streams import gaussian, stream, uniform
from revoca_core.protectors.commitment.linear_code import LinearCode
from revoca_core.protectors.hashing.transform import gram_schmidt
from revoca_core.protectors.units import unit_length

DIGEST_BYTES = 32
_SAME_DIRECTION = 0.999  # a cosine, within float16's rounding
# Of the cosine at which a wrong codeword is as near as the right one. Hardly any probe decodes from below it.
_LEAST_SHARE_OF_CHANCE = 0.75


@dataclass(frozen=True)
class SlowHash:
    """Argon2id."""

    kibibytes: int
    passes: int

    def __call__(self, message: np.ndarray, token: bytes) -> bytes:
        return Argon2id(
            salt=stream(token, "salt", 16),
            length=DIGEST_BYTES,
            iterations=self.passes,
            lanes=1,
            memory_cost=self.kibibytes,
        ).derive(np.packbits(message).tobytes())


@dataclass(frozen=True)
class Binding:
    """What one token gives for whitened features of `shape`, (units, axes). Those of a missing unit are 0."""

    token: bytes
    bits: int
    shape: tuple[int, ...]
    slow_hash: SlowHash

    @cached_property
    def code(self) -> LinearCode:
        return LinearCode(self.token, self.bits, self.shape[0] * self.shape[1])

    @cached_property
    def _rotations(self) -> np.ndarray:
        units, axes = self.shape
        drawn = (uniform(self.token, f"rotation {unit}", (axes, axes)) for unit in range(units))
        return np.stack([gram_schmidt(matrix) for matrix in drawn]).astype(np.float32)

    @cached_property
    def _filler(self) -> np.ndarray:
        """Stands for a missing unit, whose zeros would tell subjects apart. It owes nothing to the code."""
        return self.rotated(
            unit_length(gaussian(self.token, "filler", (self.shape[0], self.shape[1])))[None]
        ).reshape(self.shape)

    @property
    def least_agreement(self) -> float:
        """A codeword whose product with the soft input is lower does not count as decoded."""
        units, axes = self.shape
        return _LEAST_SHARE_OF_CHANCE * units * (1 - 4 ** (-self.bits / (units * axes))) ** 0.5

    def rotated(self, whitened: np.ndarray) -> np.ndarray:
        """From (n, units, axes) to (n, units·axes)."""
        return (whitened.transpose(1, 0, 2) @ self._rotations).transpose(1, 0, 2).reshape(len(whitened), -1)

    def unrotated(self, rotated: np.ndarray) -> np.ndarray:
        """The inverse of `rotated`."""
        by_unit = rotated.reshape(len(rotated), *self.shape).transpose(1, 0, 2)
        return (by_unit @ self._rotations.transpose(0, 2, 1)).transpose(1, 0, 2)

    def template(self, whitened: np.ndarray, message: np.ndarray) -> bytes:
        helper = (self.rotated(whitened[None]) * self.code.codewords(message)).reshape(self.shape)
        helper = np.where(whitened.any(axis=1, keepdims=True), helper, self._filler)
        return bytes([self.bits]) + self.slow_hash(message, self.token) + helper.astype("<f2").tobytes()

    def helper(self, template: bytes) -> np.ndarray:
        """The helper data, with 0 for a missing unit."""
        stored = helper_of(template).reshape(self.shape)
        return np.where(
            np.sum(stored * self._filler, axis=1, keepdims=True) > _SAME_DIRECTION, 0, stored
        ).ravel()

    def decoded(self, helper: np.ndarray, probe: np.ndarray) -> tuple[np.ndarray, float]:
        """The codeword that a probe's whitened features point to, and how well they agree with it."""
        soft = helper * self.rotated(probe[None])[0]
        codeword = self.code.decode(soft)
        return codeword, float(codeword @ soft)

    def opened(self, template: bytes, probe: np.ndarray) -> np.ndarray | None:
        """The whitened features that were enrolled, if the probe leads to the very code."""
        codeword, agreement = self.decoded(helper := self.helper(template), probe)
        digest = self.slow_hash(
            self.code.message_of(codeword), self.token
        )  # always, so that time tells nothing
        if hmac.compare_digest(digest, template[1 : 1 + DIGEST_BYTES]) and agreement >= self.least_agreement:
            return self.unrotated((helper * codeword)[None])[0]
        return None


def helper_of(template: bytes) -> np.ndarray:
    return np.frombuffer(template, "<f2", offset=1 + DIGEST_BYTES).astype(np.float32)
