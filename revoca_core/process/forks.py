"""Keeps a fork from copying a lock that another thread holds, and that nobody could release in the child."""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401  imported first, so that it locks its pools after our wait
import contextlib
import os
import threading
from collections.abc import Iterator

_SECONDS_A_FORK_WAITS = 30
_SECONDS_TO_GIVE_WAY = 1  # no longer, because the work that the fork waits for may need this thread

_changed = threading.Condition()
_working: list[int] = []  # a thread's identity, once for each block that it is in
_forking: list[int] = []


@contextlib.contextmanager
def postponed(*, give_way: bool = True) -> Iterator[None]:
    """A fork by another thread waits until the block ends. Any number of threads may be in such a block.

    With `give_way`, a fork that is waiting already goes first, so that busy threads cannot keep it waiting.
    """
    thread = threading.get_ident()
    with _changed:
        if give_way and thread not in _working:
            _changed.wait_for(lambda: not _forking, _SECONDS_TO_GIVE_WAY)
        _working.append(thread)
    try:
        yield
    finally:
        with _changed:
            _working.remove(thread)
            _changed.notify_all()


def _before_fork() -> None:
    thread = threading.get_ident()
    _changed.acquire()
    _forking.append(thread)
    _changed.wait_for(lambda: set(_working) <= {thread}, _SECONDS_A_FORK_WAITS)


def _in_parent() -> None:
    _forking.remove(threading.get_ident())
    _changed.notify_all()
    _changed.release()


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _working[:] = [thread for thread in _working if thread == threading.get_ident()]
    _forking.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
