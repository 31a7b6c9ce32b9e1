"""The paths that callers name."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TypeAlias

from revoca_core.errors import InputError
from revoca_core.names import may_be_picture, quoted

Place: TypeAlias = str | os.PathLike[str]  # a file or folder, as a caller names it

# The address of a database, even once a path has made one slash of its two, or the password of libpq's
# other form.
_ADDRESS = re.compile(r"\bpostgres(ql)?(\+\w+)?:/\S*|(?<![^\s'])password\s*=.*", re.IGNORECASE)


def is_address(place: object) -> bool:
    return isinstance(place, str) and place.startswith(("postgresql://", "postgres://"))


def without_passwords(message: str) -> str:
    """For a message that may quote an address that was given in the wrong place.

    >>> without_passwords("unknown: postgresql://ada:secret@db/door, postgres://db/door")
    'unknown: <an address> postgres://db/door'
    """
    harmless = re.compile(r"\w+://([^:@]*@)?[^:@?]*(:\d+)?(/[^@?]*)?")
    return _ADDRESS.sub(lambda found: found[0] if harmless.fullmatch(found[0]) else "<an address>", message)


def path_of(place: Place) -> Path:
    """The path that a caller names. A misplaced picture is refused, so that no message repeats it."""
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"{quoted(place)}: not a path; name a file or a folder")
    if spells_picture(text := os.fsdecode(place)):
        raise InputError(f"{quoted(text)}: not a path; name a file or a folder")
    if _ADDRESS.search(text):
        raise InputError("an address names only a run, as text that begins with postgresql://; name a path")
    return Path(text)


def spells_picture(text: str) -> bool:
    """Whether the text may be an encoded picture. As much of it as is a real path does not count."""
    if not may_be_picture(text) or is_address(text):
        return False
    parts, known = Path(text).parts, 0
    while known < len(parts) and os.path.lexists(Path(*parts[: known + 1])):
        known += 1
    return may_be_picture("/".join(parts[known:]))


def require_outside(path: Path, run: Path | None, what: str) -> None:
    """Refuses to put `what` inside a run, whose folder must give nothing away."""
    if run and path.resolve().is_relative_to(run.resolve()):
        raise InputError(
            f"{path}: {what} inside the run would be stolen with it; name a place outside the run"
        )
