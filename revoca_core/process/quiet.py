"""Keeps the start-up chatter of TensorFlow and LiteRT off the terminal."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

from revoca_core.process import forks, standard_error

_redirecting = threading.RLock()
_in_a_command = False


@contextlib.contextmanager
def as_a_command() -> Iterator[None]:
    """Inside the block the process is Revoca's own, so that its standard error is nobody else's."""
    global _in_a_command
    _in_a_command = True
    try:
        yield
    finally:
        _in_a_command = False


def silenced_in_a_command() -> contextlib.AbstractContextManager[None]:
    """`silenced` in a command. A program that uses Revoca keeps its standard error, for its other threads."""
    standard_error.reserve_descriptors()
    return silenced() if _in_a_command else contextlib.nullcontext()


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops what any thread writes to standard error. That takes in native code, which obeys no setting."""
    standard_error.reserve_descriptors()
    with forks.postponed(give_way=False), _redirecting, open(os.devnull, "wb") as sink:
        _flush()
        saved = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            _flush()
            os.dup2(saved, 2)
            os.close(saved)


def _flush() -> None:
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):  # it is full, or closed
            sys.stderr.flush()


def _unlock_in_child() -> None:
    """A fork that gave up waiting has copied the lock without the thread that holds it."""
    global _redirecting
    _redirecting = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)
