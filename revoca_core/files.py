"""Where files may be written, and writing one whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
from pathlib import Path
from typing import TypeAlias

from revoca_core.errors import RevocaError
from revoca_core.names import may_be_picture, quoted

Place: TypeAlias = str | os.PathLike[str]  # a file or folder, as a caller names it


def path_of(place: Place) -> Path:
    """The path that a caller names. A misplaced picture is refused, so that no message repeats it."""
    if not isinstance(place, str | os.PathLike):
        raise RevocaError(f"{quoted(place)}: not a path; name a file or a folder")
    if spells_picture(text := os.fsdecode(place)):
        raise RevocaError(f"{quoted(text)}: not a path; name a file or a folder")
    return Path(text)


def spells_picture(text: str) -> bool:
    """Whether the text may be an encoded picture. As much of it as is a real path does not count."""
    if not may_be_picture(text):
        return False
    parts, known = Path(text).parts, 0
    while known < len(parts) and os.path.lexists(Path(*parts[: known + 1])):
        known += 1
    return may_be_picture("/".join(parts[known:]))


def require_outside(path: Path, run: Path, what: str) -> None:
    """Refuses to put `what` inside a run, whose folder must give nothing away."""
    if path.resolve().is_relative_to(run.resolve()):
        raise RevocaError(
            f"{path}: {what} inside the run would be stolen with it; name a place outside the run"
        )


def write_new(path: Path, data: bytes) -> None:
    """`write_whole`, but an existing file raises FileExistsError. Of several processes, one succeeds."""
    from filelock import FileLock  # a hard link would do, but FAT and many mounted drives have none

    lock = path.with_name(f".{path.name}.lock")
    try:
        with FileLock(lock):
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
            write_whole(path, data)
    finally:
        if path.exists():  # from now on nobody writes, whichever lock they hold
            with contextlib.suppress(OSError):
                lock.unlink()


def write_whole(path: Path, data: bytes) -> None:
    """Writes for the owner alone, in place of any file that is there."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # the new name must outlive a power cut too
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
