"""Keyed streams: the same bytes and numbers from the same token on every machine, for ever.

Stored templates depend on these definitions, which known-answer tests pin.
"""

from __future__ import annotations

import hashlib

import numpy as np


def stream(token: bytes, label: str, length: int) -> bytes:
    """`length` bytes of SHAKE-256 over the token and the label."""
    return hashlib.shake_256(token + b"\0" + label.encode()).digest(length)


def uniform(token: bytes, label: str, shape: tuple[int, int]) -> np.ndarray:
    """Numbers in -1..1, as float64. More rows leave the earlier rows as they were."""
    words = np.frombuffer(stream(token, label, 2 * shape[0] * shape[1]), "<i2")
    return ((words + 0.5) / 2**15).reshape(shape)
