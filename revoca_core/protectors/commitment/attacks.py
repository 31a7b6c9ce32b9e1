"""The ways to open a commitment for a thief who has its token. None can be stopped, only slowed.

Each guess at the code costs the thief a slow hash. Here the guesses are counted, and a few hashes are timed.
Each attack gives the whitened features, 0 where it fails, and one core's seconds for each that it opens.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from revoca_core.protectors.commitment.binding import Binding

_TIMED_HASHES = 3
_TIMED_TRIES = 1000
_RANKED_CODES = 4096  # a sample, from which a code's rank among all is estimated


class Target(NamedTuple):
    """`binding` is by the thief's token. `enrolled` stands in for the hash, and says which guess is right."""

    binding: Binding
    helper: np.ndarray
    enrolled: np.ndarray

    def codeword(self) -> np.ndarray | None:
        """The one that opens the commitment, or None under a wrong token, with which no hash matches."""
        rotated = self.binding.rotated(self.enrolled[None])[0]
        if not np.allclose(abs(rotated), abs(self.helper), rtol=0.002, atol=1e-4):
            return None
        return self.binding.code.decode(self.helper * rotated)


def trying_samples(targets: Sequence[Target], others: np.ndarray) -> tuple[np.ndarray, float]:
    """Decodes with each of the `others`, and hashes only where the result agrees well enough to pay."""
    opened, agreements = np.zeros((len(targets), *targets[0].enrolled.shape), np.float32), []
    for place, target in enumerate(targets):
        if (right := target.codeword()) is None:
            continue
        nearness = np.tensordot(others, target.enrolled, 2)
        for other in np.argsort(-nearness)[: np.sum(nearness >= target.binding.least_agreement)]:
            codeword, agreement = target.binding.decoded(target.helper, others[other])
            if np.array_equal(codeword, right):
                opened[place] = target.enrolled
                agreements.append(agreement)
                break
    if not agreements:
        return opened, math.inf
    some = [(targets[n % len(targets)], others[n * len(others) // _TIMED_TRIES]) for n in range(_TIMED_TRIES)]
    begun = time.process_time()
    usual = np.array([target.binding.decoded(target.helper, other)[1] for target, other in some])
    decoding, levels = (time.process_time() - begun) / len(some), np.sort(agreements)[::-1]
    a_try = decoding + _hash_seconds(targets[0]) * np.mean(usual >= levels[:, None], axis=1)
    return opened, float(np.min(a_try * len(targets) * len(others) / np.arange(1, len(levels) + 1)))


def going_through_codes(targets: Sequence[Target], others: np.ndarray) -> tuple[np.ndarray, float]:
    """Hashes every code, starting with those whose features look most like the `others`' do."""
    from sklearn.covariance import LedoitWolf

    rows = others[others.any(axis=-1)]
    model = LedoitWolf().fit(rows if len(rows) > 2 else np.eye(rows.shape[1]))
    centre, precision = np.float32(model.location_), np.float32(model.precision_)
    return _in_order(
        targets, lambda _, guesses: np.sum((guesses - centre) @ precision * (guesses - centre), (1, 2))
    )


def matching_magnitudes(targets: Sequence[Target], second: Sequence[Target]) -> tuple[np.ndarray, float]:
    """Starts with the codes whose features fit the magnitudes in a `second` template of the same person."""
    return _in_order(
        targets, lambda n, guesses: -abs(second[n].binding.rotated(guesses)) @ abs(second[n].helper)
    )


def _in_order(
    targets: Sequence[Target], oddity: Callable[[int, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float]:
    """`oddity` ranks guesses at the features of the n-th target. The seconds are the median template's."""
    opened, costs = np.zeros((len(targets), *targets[0].enrolled.shape), np.float32), []
    rng, hashing = np.random.default_rng(0), _hash_seconds(targets[0])
    for place, target in enumerate(targets):
        if (right := target.codeword()) is None:
            continue
        binding, begun = target.binding, time.process_time()
        wrong = binding.code.codewords(rng.integers(2, size=(_RANKED_CODES, binding.bits)))
        ranked = oddity(place, binding.unrotated(target.helper * np.vstack([right, wrong])))
        a_code = (time.process_time() - begun) / _RANKED_CODES + hashing * np.mean(ranked[1:] < ranked[0])
        opened[place] = target.enrolled
        costs.append(hashing + a_code * 2.0**binding.bits)
    return opened, float(np.median(costs)) if costs else math.inf


def _hash_seconds(target: Target) -> float:
    begun = time.perf_counter()
    for _ in range(_TIMED_HASHES):
        target.binding.slow_hash(np.zeros(target.binding.bits, bool), target.binding.token)
    return (time.perf_counter() - begun) / _TIMED_HASHES
