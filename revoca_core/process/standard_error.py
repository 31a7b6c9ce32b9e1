"""Makes a closed or full standard error harmless."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from typing import Any

DESCRIPTOR = 2


def reserve_descriptors() -> None:
    """Gives closed standard streams the null device, or the next file opened would get their messages."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= DESCRIPTOR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def drop_failed_writes() -> None:
    """From now on, a message that cannot be written is lost without an error or another exit status."""
    reserve_descriptors()
    stream: Any = sys.stderr
    if stream is None:  # it was closed at the start, so its descriptor may be a file's by now
        sys.stderr = open(os.devnull, "w", errors="backslashreplace")  # noqa: SIM115
    elif sys.stderr is sys.__stderr__:
        file = _ForgivingFile(DESCRIPTOR, "w", closefd=False)
        sys.stderr = io.TextIOWrapper(file, stream.encoding, "backslashreplace", write_through=True)


class _ForgivingFile(io.FileIO):
    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            super().write(data)
        return len(data)
