"""The places of a vault's latest changes, as one value. It holds no names.

An entry is 8 random bytes and a place. The last entry serves as the vault's version, and the random bytes
keep a restored backup from passing for the history that a reader has followed.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence

NAME = "revision"  # of the value; a release that reads only format 1 watches it too

_ENTRY = struct.Struct(">8sq")
_MOST_ENTRIES = 1000


def version(log: bytes) -> bytes:
    return log[-_ENTRY.size :]


def extended(log: bytes, places: Sequence[int] | None) -> bytes:
    """With None, or with too many places, a new log that continues no other."""
    if places is None or len(places) >= _MOST_ENTRIES:
        return os.urandom(_ENTRY.size)
    entries = b"".join(_ENTRY.pack(os.urandom(8), place) for place in places)
    return (log + entries)[-_MOST_ENTRIES * _ENTRY.size :]


def places_since(log: bytes, known: bytes) -> list[int] | None:
    """None if the log does not reach back to the version that is `known`."""
    if version(log) == known:
        return []
    _, found, later = log.rpartition(known) if len(known) == _ENTRY.size else (b"", b"", b"")
    if not found or len(later) % _ENTRY.size:
        return None
    return [place for _, place in _ENTRY.iter_unpack(later)]
