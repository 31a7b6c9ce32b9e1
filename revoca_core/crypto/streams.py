"""Keyed streams: the same bytes and numbers from the same token on every machine, for ever.

Stored templates depend on these definitions, which known-answer tests pin.
"""

from __future__ import annotations

import functools
import hashlib

import numpy as np


def stream(token: bytes, label: str, length: int) -> bytes:
    """`length` bytes of SHAKE-256 over the token and the label."""
    return hashlib.shake_256(token + b"\0" + label.encode()).digest(length)


def uniform(token: bytes, label: str, shape: tuple[int, int]) -> np.ndarray:
    """Numbers in -1..1, as float64. More rows leave the earlier rows as they were."""
    words = np.frombuffer(stream(token, label, 2 * shape[0] * shape[1]), "<i2")
    return ((words + 0.5) / 2**15).reshape(shape)


def gaussian(token: bytes, label: str, shape: tuple[int, int]) -> np.ndarray:
    """Standard normal numbers, as float32. Each is one of 256 quantiles, which a byte chooses."""
    return (
        _quantiles().take(np.frombuffer(stream(token, label, shape[0] * shape[1]), np.uint8)).reshape(shape)
    )


@functools.cache
def _quantiles() -> np.ndarray:
    from statistics import NormalDist

    return np.array([NormalDist().inv_cdf((byte + 0.5) / 256) for byte in range(256)], np.float32)
