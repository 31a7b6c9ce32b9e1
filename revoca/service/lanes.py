"""Queues of bounded size, each with its own threads, so that a rush at the doors holds up no revocation."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from revoca.service.refusals import busy

MOST_WAITING = 256
MOST_BYTES_WAITING = 500_000_000

_Result = TypeVar("_Result")


class Lane:
    """Only the event loop's thread may use it."""

    def __init__(self, threads: int) -> None:
        self.threads = ThreadPoolExecutor(threads)
        self._waiting = self._bytes = 0

    @contextlib.contextmanager
    def place(self) -> Iterator[Callable[[int], None]]:
        """A place in the queue. It gives a function that counts the bytes that the request holds."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if self._bytes + size > MOST_BYTES_WAITING:
                raise busy()
            held, self._bytes = held + size, self._bytes + size

        if self._waiting >= MOST_WAITING:
            raise busy()
        self._waiting += 1
        try:
            yield hold
        finally:
            self._waiting, self._bytes = self._waiting - 1, self._bytes - held

    async def run(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self.threads, work, *arguments)
