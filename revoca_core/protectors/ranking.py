"""Ranks many templates against a probe, so that only the best few need an exact score.

Templates lie in numbered slots. A ranking may go on while another thread fills or empties a slot.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from revoca_core.protectors.measuring import Gallery
from revoca_core.protectors.protector import Protector, Sketcher

_VALUES_A_BLOCK = 2**24
_SCORES_AT_ONCE = 2**23
_EXACT_SHORTLIST = 8  # spares, in case the best have been revoked meanwhile


class Ranking(Protocol):
    def put(self, slots: Sequence[int], templates: Sequence[bytes], tokens: Sequence[bytes]) -> None:
        """A new slot is the one after the last."""

    def empty(self, slot: int) -> None: ...

    def best(self, vectors: np.ndarray) -> np.ndarray:
        """(probes, few): the slots among which each probe has its highest score. Some may be empty."""


def ranking_for(protector: Protector) -> Ranking:
    sketcher = protector.sketcher()
    return BySketches(sketcher) if sketcher else ByScores(protector)


class BySketches:
    """One matrix product. The matrix lies in blocks, so that it grows without being copied."""

    def __init__(self, sketcher: Sketcher) -> None:
        self._sketcher, self._rows = sketcher, max(_VALUES_A_BLOCK // sketcher.length, 1)
        self._blocks: list[np.ndarray] = []
        self._used = 0

    def put(self, slots: Sequence[int], templates: Sequence[bytes], tokens: Sequence[bytes]) -> None:
        for slot, sketch in zip(slots, self._sketcher.of_templates(templates, tokens), strict=True):
            if slot == self._rows * len(self._blocks):
                self._blocks.append(np.zeros((self._rows, len(sketch)), np.float32))
            self._blocks[slot // self._rows][slot % self._rows] = sketch
            self._used = max(self._used, slot + 1)

    def empty(self, slot: int) -> None:
        self._blocks[slot // self._rows][slot % self._rows] = 0

    def best(self, vectors: np.ndarray) -> np.ndarray:
        probes, used, best = self._sketcher.of_probes(vectors), self._used, []
        for some in np.array_split(probes, min(1 + len(probes) * used // _SCORES_AT_ONCE, len(probes))):
            products = np.empty((len(some), used), np.float32)
            for start, block in zip(range(0, used, self._rows), self._blocks, strict=False):
                np.matmul(some, block[: used - start].T, out=products[:, start : start + self._rows])
            best.append(_highest(products, self._sketcher.shortlist))
        return np.concatenate(best)


class ByScores:
    """For a protector without sketches: everybody is scored, in a gallery made anew after a change."""

    def __init__(self, protector: Protector) -> None:
        self._protector = protector
        self._enrolled: dict[int, tuple[bytes, bytes]] = {}
        self._changes = 0
        self._kept: tuple[int, np.ndarray, Gallery] | None = None

    def put(self, slots: Sequence[int], templates: Sequence[bytes], tokens: Sequence[bytes]) -> None:
        self._enrolled.update(zip(slots, zip(templates, tokens, strict=True), strict=True))
        self._changes += 1

    def empty(self, slot: int) -> None:
        self._enrolled.pop(slot, None)
        self._changes += 1

    def best(self, vectors: np.ndarray) -> np.ndarray:
        if (kept := self._kept) is None or kept[0] != self._changes:
            changes, enrolled = self._changes, self._enrolled.copy()
            templates, tokens = ([pair[side] for pair in enrolled.values()] for side in (0, 1))
            kept = self._kept = (
                changes,
                np.array([*enrolled], int),
                self._protector.gallery(templates, tokens),
            )
        _, slots, gallery = kept
        return slots[_highest(gallery.score(vectors), _EXACT_SHORTLIST)]


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's highest scores, in the order of the columns."""
    count = min(count, scores.shape[1])
    return np.sort(np.argpartition(scores, -count, axis=1)[:, scores.shape[1] - count :], axis=1)
