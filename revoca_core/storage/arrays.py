"""Named arrays as bytes, in NumPy's .npz format. Nothing is pickled."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

Arrays: TypeAlias = Mapping[str, np.ndarray]


def dump_arrays(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def load_arrays(data: bytes) -> Arrays:
    """The inverse of `dump_arrays`."""
    return dict(np.load(io.BytesIO(data), allow_pickle=False))


def bytes_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)


def json_array(value: Any) -> np.ndarray:
    return bytes_array(json.dumps(value).encode())


def json_in(array: np.ndarray) -> Any:
    """The inverse of `json_array`."""
    return json.loads(array.tobytes())


def numbered(name: str, arrays: Sequence[np.ndarray]) -> Arrays:
    """A list, such as a model's weights, under the names NAME/0, NAME/1 and so on."""
    return {f"{name}/{number}": array for number, array in enumerate(arrays)}


def in_order(name: str, arrays: Arrays) -> list[np.ndarray]:
    """The inverse of `numbered`."""
    return [arrays[f"{name}/{number}"] for number in range(sum(key.startswith(f"{name}/") for key in arrays))]
