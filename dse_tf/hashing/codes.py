"""Section 3.3.2: a template is the SHA-256 hash of a code, and a score counts matching hashes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from revoca_core.crypto.streams import stream
from revoca_core.protectors.protector import Ask


def code_of(token: bytes, bits: int) -> np.ndarray:
    """A subject's code, (bits,) of 0 and 1. It is derived from the token and never stored."""
    return np.unpackbits(np.frombuffer(stream(token, "code", bits // 8), np.uint8))


def digests(logits: np.ndarray) -> list[bytes]:
    """The hash of each row's bits, packed with the first bit highest. logits: (..., bits)."""
    packed = np.packbits(logits > 0, axis=-1)
    codes = packed.view(f"V{packed.shape[-1]}").ravel().tolist()
    hashed = {code: hashlib.sha256(code).digest() for code in set(codes)}
    return [hashed[code] for code in codes]


def template_of(token: bytes, bits: int) -> bytes:
    return digests(code_of(token, bits)[None])[0]


class HashGallery:
    """Scores a probe by the confidence of its crops that hash to a template, over the number of crops."""

    def __init__(self, templates: Sequence[bytes]) -> None:
        self._columns = {template: column for column, template in enumerate(templates)}
        self._subjects = len(templates)

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return self.mean_confidence(self.matches(vectors), vectors[:, 0, :, -1])

    def score_served(self, ask: Ask, present: np.ndarray) -> np.ndarray:
        reply = ask(np.flatnonzero(present), {})
        found = self.find(bytes.fromhex(digest) for digest in reply["digests"].ravel())
        return self.mean_confidence(found.reshape(reply["digests"].shape), reply["confidence"])

    def matches(self, vectors: np.ndarray) -> np.ndarray:
        """(probes, crops): the column of the template that each crop hashes to, or -1."""
        logits = vectors[:, 0, :, :-1]
        return self.find(digests(logits)).reshape(logits.shape[:2])

    def count(self, matches: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """(probes, subjects): how many crops match each template, or the sum of their weights."""
        cells = np.arange(len(matches))[:, None] * (self._subjects + 1) + matches + 1
        flat = None if weights is None else weights.ravel()
        totals = np.bincount(cells.ravel(), flat, len(matches) * (self._subjects + 1))
        return totals.reshape(len(matches), -1)[:, 1:].astype(np.float32)

    def mean_confidence(self, matches: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        return self.count(matches, confidence) / np.float32(matches.shape[1])

    def find(self, hashes: Iterable[bytes]) -> np.ndarray:
        """The column of each hash's template, or -1."""
        return np.array([self._columns.get(digest, -1) for digest in hashes], np.int64)
