"""Everybody's templates, kept ready for a search between one call and the next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from revoca.runs.contents import RunContents
from revoca_core.protectors.protector import Gallery, Protector

_BLOCK = 1024  # subjects


@dataclass(frozen=True)
class Roster:
    """A `Gallery` of all `subjects`, in blocks, so that one enrolment does not unseal every row again.

    `blocks` are found by the names and seals of their rows.
    """

    fingerprint: str
    version: tuple[bytes, str | None]
    subjects: list[str]
    blocks: dict[tuple[tuple[str, bytes], ...], Gallery]

    @classmethod
    def read(
        cls,
        contents: RunContents,
        protector: Protector,
        token_of: Callable[[bytes], bytes],
        kept: Roster | None,
        without: str | None,
    ) -> Roster:
        """The vault's present rows. Whatever has not changed is taken from the roster that was `kept`.

        The row of the subject `without` is not even checked, so that a damaged one can be replaced.
        """
        version = contents.tables.digest(), without
        known = kept.blocks if kept and kept.fingerprint == contents.fingerprint else {}
        if kept and known and kept.version == version:
            return kept
        stored, blocks = list(contents.tables.rows()), {}
        for start in range(0, max(len(stored), 1), _BLOCK):
            some = [row for row in stored[start : start + _BLOCK] if row[0] != without]
            if (key := tuple((subject, seal) for subject, _, _, seal in some)) in known:
                blocks[key] = known[key]
            else:
                rows = [contents.checked(*row) for row in some]
                blocks[key] = protector.gallery([r.template for r in rows], [token_of(r.nonce) for r in rows])
        return cls(contents.fingerprint, version, [subject for key in blocks for subject, _ in key], blocks)

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return np.hstack([block.score(vectors) for block in self.blocks.values()])
