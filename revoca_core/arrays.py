"""A list of arrays as bytes, in NumPy's own format. Nothing is pickled."""

from __future__ import annotations

import io
from collections.abc import Iterable

import numpy as np


def dump_arrays(arrays: Iterable[np.ndarray]) -> bytes:
    """The arrays' .npy forms, one after another."""
    buffer = io.BytesIO()
    for array in arrays:
        np.lib.format.write_array(buffer, np.asarray(array), allow_pickle=False)
    return buffer.getvalue()


def load_arrays(data: bytes) -> list[np.ndarray]:
    """The inverse of `dump_arrays`."""
    buffer = io.BytesIO(data)
    arrays = []
    while buffer.tell() < len(data):
        arrays.append(np.lib.format.read_array(buffer, allow_pickle=False))
    return arrays
