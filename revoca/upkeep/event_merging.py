"""The events' part in a restore: what the target's events say, and which of the source's it lacks."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from revoca.ledger import event_chain, events
from revoca.ledger.event_chain import AUTHENTIC, KEYLESS, Link
from revoca.ledger.sealed_ledger import SealedLedger
from revoca_core.crypto.keys import Secret
from revoca_core.storage.vault import Vault


class LackingEvents(NamedTuple):
    """`whole` is false if the source has damaged or missing events, which cannot be handed on."""

    links: list[Link]
    whole: bool

    @classmethod
    def find(cls, source: Vault, last: int, secret: Secret, present: set[bytes]) -> LackingEvents:
        """Among the source's events up to the number `last`. Its short reads hold up no door."""
        lacking, whole = [], True
        for link in itertools.takewhile(lambda link: link.number <= last, _links(source, secret)):
            if link.status not in (AUTHENTIC, KEYLESS):
                whole = False
            elif _digest(link) not in present:
                lacking.append(link)
        return cls(lacking, whole)

    def add_to(self, ledger: SealedLedger) -> None:
        """After its own, and without those that it would have removed as too old."""
        oldest, head = events.oldest_time_kept(ledger), event_chain.head_of(ledger)
        for status, links in itertools.groupby(self.links, lambda link: link.status):
            bodies = [link.body for link in links if link.body["time"] >= oldest]
            if status == KEYLESS:
                event_chain.append_keyless(ledger.plain, bodies)
            elif bodies:
                event_chain.append(ledger, head, bodies)
        head.write(ledger)


@dataclass
class EventSummary:
    """What a restore needs of its target's events.

    `digests` tell an event whatever its number. `revoked` and `forgotten` are marks with their times. No
    event has been damaged or removed since the time `whole_since`.
    """

    digests: set[bytes] = field(default_factory=set)
    revoked: dict[str, float] = field(default_factory=dict)
    forgotten: dict[str, float] = field(default_factory=dict)
    whole_since: float = 0

    @classmethod
    def read(cls, vault: Vault, secret: Secret) -> EventSummary:
        summary = cls()
        for link in _links(vault, secret):
            if link.status not in (AUTHENTIC, KEYLESS):
                summary.whole_since = math.inf
                continue
            if link.status == AUTHENTIC and summary.whole_since == math.inf:
                summary.whole_since = link.body["time"]
            summary.digests.add(_digest(link))
            marks = summary.forgotten if link.body["action"] == "forget" else summary.revoked
            marks |= dict.fromkeys(link.body.get("withdrawn", ()), link.body["time"])
        return summary


def _digest(link: Link) -> bytes:
    return hashlib.sha256(json.dumps(link.body, sort_keys=True).encode()).digest()[:16]


def _links(vault: Vault, secret: Secret) -> Iterator[Link]:
    def read_after(number: int) -> list[Link]:
        with vault.ledger() as ledger:
            return event_chain.read(SealedLedger(ledger, secret), number)

    return event_chain.one_by_one(read_after)
