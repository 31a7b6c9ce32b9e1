"""A ledger in the hands of somebody who has the run's secret."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from revoca_core.errors import TamperedError
from revoca_core.storage.ledger import Ledger

if TYPE_CHECKING:
    from revoca_core.crypto.keys import Secret


@dataclass(frozen=True)
class SealedLedger:
    """Its entries are JSON objects, each sealed to its kind and name. A changed one counts as absent."""

    plain: Ledger
    secret: Secret

    def get(self, kind: str, name: str) -> dict[str, Any] | None:
        sealed = self.plain.entry(kind, name)
        return None if sealed is None else self.open(sealed, kind, name)

    def all(self, kind: str) -> dict[str, dict[str, Any]]:
        opened = {name: self.open(sealed, kind, name) for name, sealed in self.plain.entries(kind).items()}
        return {name: entry for name, entry in opened.items() if entry is not None}

    def put(self, kind: str, entries: Mapping[str, Mapping[str, Any]]) -> None:
        self.plain.put(kind, {name: self.seal(entry, kind, name) for name, entry in entries.items()})

    def digest(self, kind: str, text: str) -> str:
        """A name for an entry, which does not show the text that it stands for."""
        return self.secret.derive("ledger", kind, text)[:16].hex()

    def seal(self, entry: Mapping[str, Any], *place: str) -> bytes:
        return self.secret.seal(json.dumps(entry, separators=(",", ":")).encode(), _context(place))

    def open(self, sealed: bytes, *place: str) -> dict[str, Any] | None:
        with contextlib.suppress(TamperedError):
            return dict(json.loads(self.secret.open(sealed, _context(place), "an entry")))
        return None


def _context(place: tuple[str, ...]) -> bytes:
    return json.dumps(["ledger", *place]).encode()
