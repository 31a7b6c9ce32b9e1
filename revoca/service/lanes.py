"""Queues of bounded size, each with its own threads, so that a rush at the doors holds up no revocation."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from revoca.service.refusals import busy
from revoca_core.errors import UnavailableError

MOST_WAITING = 256
MOST_BYTES_WAITING = 500_000_000

_Result = TypeVar("_Result")


class Lane:
    """Its jobs get so many `seconds`, with their wait. Only the event loop's thread may use it."""

    def __init__(self, threads: int, seconds: float | None) -> None:
        self.threads, self._seconds = ThreadPoolExecutor(threads), seconds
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
        return await self.result_of(self.threads.submit(work, *arguments))

    async def result_of(self, job: Future[_Result]) -> _Result:
        """A job that has not begun in time never does."""
        try:
            return await asyncio.wait_for(asyncio.wrap_future(job), self._seconds)
        except TimeoutError:
            raise UnavailableError(f"a request had no answer in {self._seconds} s; check the vault") from None
