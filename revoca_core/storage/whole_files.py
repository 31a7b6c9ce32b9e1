"""Writes a file whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
from pathlib import Path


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
