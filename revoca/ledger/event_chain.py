"""How events are stored, so that one that is changed or removed is noticed.

An event holds a digest of the one before, and is sealed to that and to its number. A sealed head says where
the chain begins and ends. Without the key, an event is stored in the clear, and the next sealed one fixes it.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from revoca.ledger.sealed_ledger import SealedLedger
from revoca_core.storage.ledger import Ledger

AUTHENTIC, KEYLESS, DAMAGED, MISSING = "authentic", "keyless", "damaged", "missing"
KIND = "events"  # of the head, among the entries

_LINK_BYTES = 16
_NO_LINK = bytes(_LINK_BYTES)
_SEALED, _CLEAR = b"s", b"c"
_AT_ONCE = 2000


class _Numbered(Protocol):
    @property
    def number(self) -> int: ...


_Event = TypeVar("_Event", bound=_Numbered)


class Link(NamedTuple):
    """An event as it was found. A missing one stands for the whole gap that ends at its number."""

    number: int
    status: str
    body: dict[str, Any]


@dataclass
class Head:
    """`link` is that of the `last` sealed event. Old events are looked for when they are `due`."""

    begun: float
    first: int = 1
    last: int = 0
    link: str = _NO_LINK.hex()
    due: float = 0

    @classmethod
    def read(cls, ledger: SealedLedger) -> Head | None:
        stored = ledger.get(KIND, "head")
        return cls(**stored) if stored else None

    def write(self, ledger: SealedLedger) -> None:
        ledger.put(KIND, {"head": asdict(self)})


def append(ledger: SealedLedger, head: Head, bodies: Sequence[dict[str, Any]]) -> None:
    """The head is moved, and is for the caller to write."""
    number, link = _end(ledger.plain)
    if number <= head.last:  # so that removing the latest events leaves a gap
        number, link = head.last, bytes.fromhex(head.link)
    stored = {}
    for body in bodies:
        number += 1
        stored[number] = link + _SEALED + ledger.seal(body, KIND, str(number), link.hex())
        link = _link_of(stored[number])
    ledger.plain.add_events(stored)
    head.last, head.link = number, link.hex()


def append_keyless(ledger: Ledger, bodies: Sequence[dict[str, Any]]) -> None:
    (number, link), stored = _end(ledger), {}
    for body in bodies:
        number += 1
        stored[number] = link + _CLEAR + json.dumps(body).encode()
        link = _link_of(stored[number])
    ledger.add_events(stored)


def head_of(ledger: SealedLedger) -> Head:
    """The head, or a new one. If it was removed, the new one skips a number, and the gap stays on record."""
    if head := Head.read(ledger):
        return head
    return Head(time.time(), last=_end(ledger.plain)[0] + 1 if _has_sealed(ledger.plain) else 0)


def read(ledger: SealedLedger, after: int, count: int = _AT_ONCE) -> list[Link]:
    """The next `count` stored events, and the gaps before them. At the end, any gap that follows too."""
    head, stored = head_of(ledger), ledger.plain.events_after(after, count + 1)
    found = {number: _opened(ledger, number, data) for number, data in stored.items()}
    links, expected = [], max(after + 1, head.first)
    for number in list(stored)[:count]:
        if number > expected:
            links.append(Link(number - 1, MISSING, {"count": number - expected}))
        vouched = [bytes.fromhex(head.link)] if number == head.last else []
        if number + 1 in found and found[number + 1].status != DAMAGED:
            vouched.append(stored[number + 1][:_LINK_BYTES])
        intact = all(link == _link_of(stored[number]) for link in vouched)
        links.append(found[number] if intact else Link(number, DAMAGED, {}))
        expected = max(expected, number + 1)
    if len(stored) <= count and head.last >= expected:
        links.append(Link(head.last, MISSING, {"count": head.last - expected + 1}))
    return links


def one_by_one(read_after: Callable[[int], Sequence[_Event]]) -> Iterator[_Event]:
    """Every event, oldest first, from a function that gives the next few after a number."""
    after = 0
    while some := read_after(after):
        yield from some
        after = some[-1].number


def _opened(ledger: SealedLedger, number: int, data: bytes) -> Link:
    link, form, content = data[:_LINK_BYTES], data[_LINK_BYTES : _LINK_BYTES + 1], data[_LINK_BYTES + 1 :]
    if form == _SEALED and (body := ledger.open(content, KIND, str(number), link.hex())):
        return Link(number, AUTHENTIC, body)
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        clear = json.loads(content)
        texts = {name: clear[name] for name in ("actor", "subject_id")}
        marks = {"withdrawn": list(clear["withdrawn"])}
        printable = all(text.isprintable() for text in (*texts.values(), *marks["withdrawn"]))
        if form == _CLEAR and clear["action"] == "revoke" and 0 <= clear["time"] < 2**33 and printable:
            return Link(
                number,
                KEYLESS,
                {"time": clear["time"], "action": "revoke", "result": "done", **texts, **marks},
            )
    return Link(number, DAMAGED, {})


def _has_sealed(ledger: Ledger) -> bool:
    after = 0
    while stored := ledger.events_after(after, _AT_ONCE):
        if any(data[_LINK_BYTES:].startswith(_SEALED) for data in stored.values()):
            return True
        after = max(stored)
    return False


def _end(ledger: Ledger) -> tuple[int, bytes]:
    """The last stored event's number and link."""
    last = ledger.events_before(None, 1)
    return next(((number, _link_of(data)) for number, data in last.items()), (0, _NO_LINK))


def _link_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_LINK_BYTES]
