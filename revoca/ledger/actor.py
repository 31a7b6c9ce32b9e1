"""Who is acting, for the events."""

from __future__ import annotations

import contextlib
import getpass
from collections.abc import Iterator
from contextvars import ContextVar

_api_key: ContextVar[str | None] = ContextVar("api key", default=None)


@contextlib.contextmanager
def holding_api_key(name: str) -> Iterator[None]:
    """What this thread does inside the block is put down to that key."""
    previous = _api_key.set(name)
    try:
        yield
    finally:
        _api_key.reset(previous)


def actor() -> str:
    """ "key:NAME" in the service, and elsewhere "user:LOGIN", as the environment gives it."""
    if name := _api_key.get():
        return f"key:{name}"
    try:
        return f"user:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return "user:"
