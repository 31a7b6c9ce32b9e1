"""The stored form of a pipeline's parts: stable names and versions, JSON settings, and named arrays."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from revoca_core.errors import UnsupportedError
from revoca_core.storage.arrays import Arrays, dump_arrays, json_array, json_in, load_arrays


class StoredPart(NamedTuple):
    """A finder, an encoder, a protector or a test. Its `version` rises when the rest changes its meaning."""

    name: str
    version: int
    settings: Mapping[str, Any]
    arrays: Arrays = MappingProxyType({})


def require_version(part: StoredPart, known: int) -> None:
    """Refuses a part that only later code can read."""
    if part.version > known:
        raise UnsupportedError(
            f"the run holds version {part.version} of {part.name}, which is newer; upgrade"
        )


def dump_parts(parts: Mapping[str, StoredPart]) -> bytes:
    """The parts by their roles. The array "parts" describes them, and the others are named ROLE/NAME."""
    described = {
        role: {"name": part.name, "version": part.version, "settings": part.settings}
        for role, part in parts.items()
    }
    arrays = {f"{role}/{name}": array for role, part in parts.items() for name, array in part.arrays.items()}
    return dump_arrays({"parts": json_array(described), **arrays})


def load_parts(data: bytes) -> dict[str, StoredPart]:
    """The inverse of `dump_parts`."""
    arrays = load_arrays(data)

    def arrays_of(role: str) -> Arrays:
        return {key.removeprefix(role): array for key, array in arrays.items() if key.startswith(role)}

    return {
        role: StoredPart(**described, arrays=arrays_of(f"{role}/"))
        for role, described in json_in(arrays["parts"]).items()
    }
