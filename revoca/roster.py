"""Everybody's templates, kept ready for a search between one call and the next."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from revoca_core.scheme import Ask, Gallery, Protector
    from revoca_core.store import Contents, Store

_BLOCK = 1024  # subjects


@dataclass(frozen=True)
class Roster:
    """A `Gallery` of all `subjects`, in blocks, so that one enrolment does not unseal every row again.

    `blocks` are found by the names and seals of their rows.
    """

    fingerprint: str
    digest: bytes
    subjects: list[str]
    blocks: dict[tuple[tuple[str, bytes], ...], Gallery]

    @classmethod
    def read(cls, store: Store, contents: Contents, protector: Protector, kept: Roster | None) -> Roster:
        """The vault's present rows. Whatever has not changed is taken from the roster that was `kept`."""
        digest = contents.vault.digest()
        known = kept.blocks if kept and kept.fingerprint == contents.fingerprint else {}
        if kept and known and kept.digest == digest:
            return kept
        stored, blocks = list(contents.vault.rows()), {}
        for start in range(0, max(len(stored), 1), _BLOCK):
            some = stored[start : start + _BLOCK]
            if (key := tuple((subject, seal) for subject, _, _, seal in some)) in known:
                blocks[key] = known[key]
            else:
                rows = [contents.checked(*row) for row in some]
                blocks[key] = protector.gallery(
                    [r.template for r in rows], [store.token(r.nonce) for r in rows]
                )
        return cls(contents.fingerprint, digest, [subject for subject, *_ in stored], blocks)

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return np.hstack([block.score(vectors) for block in self.blocks.values()])

    def score_remotely(self, ask: Ask, present: np.ndarray) -> np.ndarray:
        return np.hstack([block.score_remotely(ask, present) for block in self.blocks.values()])
