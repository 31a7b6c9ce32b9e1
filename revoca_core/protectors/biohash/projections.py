"""Section 2.3: BioHash. A token gives an orthonormal projection, and the projection's signs are the bits."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from revoca_core.crypto.streams import stream, uniform
from revoca_core.protectors.hashing.transform import Transform, gram_schmidt, remembered

ROWS = 8  # of a shuffled projection. More would be faster, but lose the lengths of ever shorter rows.


def projection(token: bytes, length: int, bits: int) -> np.ndarray:
    """Steps 1 and 2: (length, bits). Bits beyond `length` come from further independent blocks."""
    vectors = uniform(token, "projection", (bits, length))
    blocks = [gram_schmidt(vectors[start : start + length]) for start in range(0, bits, length)]
    return np.ascontiguousarray(np.concatenate(blocks).T, np.float32)


def zero_crossing(projected: np.ndarray) -> np.ndarray:
    """Step 4, packed eight bits a byte along the last axis."""
    return np.packbits(projected > 0, axis=-1)


def distance(queries: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """Section 2.4: ‖Q − T‖ / (‖Q‖ + ‖T‖) over the last axis of packed bits. It is about 0.5 by chance."""
    sizes = _norm(queries) + _norm(templates)
    return _norm(queries ^ templates) / np.maximum(sizes, 1)


def _norm(packed: np.ndarray) -> np.ndarray:
    words = np.ascontiguousarray(packed).view(np.uint8 if packed.shape[-1] % 8 else np.uint64)
    return np.sqrt(np.bitwise_count(words).sum(axis=-1, dtype=np.uint16), dtype=np.float32)


class Projections(Transform):
    """A way from tokens to projections. A key is what a server is sent."""

    @abstractmethod
    def project(self, features: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Step 3, from (probes, length) to (probes, keys, bits)."""

    @abstractmethod
    def transposed(self, values: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The transpose of each key's projection, from (keys, bits) to (keys, length)."""

    def hash(self, features: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return zero_crossing(self.project(features, keys))

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return 1 - distance(first, second)

    def carry_back(self, hashes: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.transposed(np.unpackbits(hashes, axis=-1) - np.float32(0.5), keys)


class Own(Projections):
    """The paper's way: Gram-Schmidt for every subject. A key is the projection itself."""

    def __init__(self, length: int, bits: int) -> None:
        self.size = bits // 8
        self._projection = remembered(lambda token: projection(token, length, bits), length * bits)

    def keys(self, tokens: Sequence[bytes]) -> np.ndarray:
        return np.stack([self._projection(token) for token in tokens])

    def project(self, features: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return (features @ keys).transpose(1, 0, 2)

    def transposed(self, values: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return (keys @ values[..., None])[..., 0]


class Shuffled(Projections):
    """One keyed projection for the run, after a keyed permutation and sign flip for each subject.

    Each subject's projection is still orthonormal, and the same matrix products serve them all. A key lists
    which of the features, followed by their negatives, stands at each place.

    The run's projection is a Kronecker product, which divides the work of a dense one by `rows`: the
    features are laid out in rows, the rows are mixed, and each row is projected on its own.
    """

    block = 1024
    small_keys = True

    def __init__(self, length: int, bits: int, run_token: bytes, rows: int = ROWS) -> None:
        self.length, self.size, rows = length, bits // 8, math.gcd(rows, length, bits)
        self._mix = projection(stream(run_token, "rows", 32), rows, rows)
        self._each_row = projection(run_token, length // rows, bits // rows)

    @property
    def shared(self) -> np.ndarray:
        """The run's projection, (length, bits)."""
        return np.kron(self._mix.T, self._each_row)

    def keys(self, tokens: Sequence[bytes]) -> np.ndarray:
        length = self.length
        drawn = b"".join([stream(token, "shuffle", 8 * length) for token in tokens])
        words = np.frombuffer(drawn, "<u8").reshape(len(tokens), length)
        # A word's low 16 bits give way to its place, so no two are equal. Bit 0 has first chosen the sign.
        order = np.sort(words >> 16 << 16 | np.arange(length, dtype=np.uint64), axis=1) & 0xFFFF
        return (order + (words & 1) * length).astype(np.min_scalar_type(2 * length))

    def project(self, features: np.ndarray, keys: np.ndarray) -> np.ndarray:
        shuffled = np.concatenate([features, -features], axis=1).take(keys, axis=1)
        rows = self._mix @ shuffled.reshape(-1, len(self._mix), len(self._each_row))
        return (rows.reshape(-1, len(self._each_row)) @ self._each_row).reshape(len(features), len(keys), -1)

    def transposed(self, values: np.ndarray, keys: np.ndarray) -> np.ndarray:
        rows = values.reshape(-1, self._each_row.shape[1]) @ self._each_row.T
        shuffled = self._mix.T @ rows.reshape(len(keys), len(self._mix), -1)
        signed = np.zeros((len(keys), 2 * self.length), np.float32)
        np.put_along_axis(signed, keys, shuffled.reshape(keys.shape), axis=1)
        return signed[:, : self.length] - signed[:, self.length :]
