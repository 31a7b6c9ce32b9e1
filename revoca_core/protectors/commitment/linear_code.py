"""A random linear code, and a decoder for soft inputs that is one matrix product.

A codeword is written as signs: +1 for a bit of 0, and -1 for a bit of 1.
"""

from __future__ import annotations

import numpy as np

from revoca_core.crypto.streams import stream

_PATTERNS = 1024  # for each half of the bits. Up to 20 bits these are all, and decoding is exact.


class LinearCode:
    """From messages of `bits` bits to codewords of `length`. A codeword begins with its message."""

    def __init__(self, token: bytes, bits: int, length: int) -> None:
        drawn = np.frombuffer(stream(token, f"code of {bits}", bits * length), np.uint8)
        self.bits, self._generator = bits, drawn.reshape(bits, length) & 1
        self._generator[:, :bits] = np.eye(bits)

    def codewords(self, messages: np.ndarray) -> np.ndarray:
        """From (..., bits) of 0 and 1 to (..., length) float32."""
        return _signs(messages, self._generator)

    def message_of(self, codeword: np.ndarray) -> np.ndarray:
        return codeword[: self.bits] < 0

    def decode(self, soft: np.ndarray) -> np.ndarray:
        """The codeword whose product with `soft`, (length,), is largest, or nearly so in a long code.

        Its bits at the surest independent places fix a codeword. Those places are dealt into two halves, and
        each likely pattern of errors in one half is tried with each in the other.
        """
        generator, places = _reduced(self._generator, np.argsort(-np.abs(soft), kind="stable"))
        start = _signs(soft[places] < 0, generator)
        first, second = (
            _signs(_likeliest(np.abs(soft[places[half::2]])), generator[half::2]) for half in (0, 1)
        )
        products = (first * (start * soft).astype(np.float32)) @ second.T
        row, column = np.unravel_index(products.argmax(), products.shape)
        return start * first[row] * second[column]


def _signs(messages: np.ndarray, generator: np.ndarray) -> np.ndarray:
    ones = (messages.astype(np.float32) @ generator.astype(np.float32)).astype(np.int8)
    return (1 - 2 * (ones & 1)).astype(np.float32)


def _reduced(generator: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian elimination: the same code, with an identity at the first independent places of `order`."""
    generator, places = generator.copy(), list[int]()
    for place in order:
        done = len(places)
        if len(free := np.flatnonzero(generator[done:, place])):
            pivot = generator[done + free[0]].copy()
            generator[done + free[0]] = generator[done]
            generator[generator[:, place] > 0] ^= pivot
            generator[done] = pivot
            places.append(place)
            if len(places) == len(generator):
                break
    return generator, np.array(places)


def _likeliest(costs: np.ndarray) -> np.ndarray:
    """(patterns, bits): the sets of errors whose `costs` add up to the least."""
    patterns, totals = np.zeros(1, np.int64), np.zeros(1)
    for bit, cost in enumerate(costs):
        patterns, totals = (
            np.concatenate([patterns, patterns | 1 << bit]),
            np.concatenate([totals, totals + cost]),
        )
        if len(totals) > _PATTERNS:
            kept = np.argpartition(totals, _PATTERNS)[:_PATTERNS]
            patterns, totals = patterns[kept], totals[kept]
    return patterns[:, None] >> np.arange(len(costs)) & 1
