"""Lets one process at a time train or calibrate a run. Everything else goes on meanwhile."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

from filelock import FileLock, Timeout

from revoca_core.store import Store


@contextlib.contextmanager
def exclusive(store: Store) -> Iterator[None]:
    lock = FileLock(store.path / ".training.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logging.getLogger("revoca").info("Waiting for another process that is training %s", store.path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
