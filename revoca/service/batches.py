"""Lets requests that arrive together share their transactions, which cost a fifth of a face's time each."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Generic, TypeVar

_SECONDS_OPEN = 0.05  # after which a batch takes no more

_Item = TypeVar("_Item")
_Ready = TypeVar("_Ready")
_Result = TypeVar("_Result")


class Batches(Generic[_Item, _Ready, _Result]):
    """Each item is prepared alone. A batch is finished once nothing is waiting, so none waits for company.

    `finish` gives a result or an error for each. So many `cores` prepare at once, while others may finish.
    """

    def __init__(
        self,
        prepare: Callable[[_Item], _Ready],
        finish: Callable[[list[_Ready]], Sequence[_Result | Exception]],
        threads: Executor,
        cores: int,
    ) -> None:
        self._prepare, self._finish, self._threads = prepare, finish, threads
        self._cores = threading.Semaphore(cores)
        self._waiting: deque[tuple[_Item, Future[_Result]]] = deque()

    def submit(self, item: _Item) -> Future[_Result]:
        self._waiting.append((item, future := Future[_Result]()))
        self._threads.submit(self._take_a_batch)
        return future

    def _take_a_batch(self) -> None:
        with self._cores:
            batch = self._prepared()
        try:
            results = self._finish(list(batch.values())) if batch else []
        except Exception as error:
            results = [error] * len(batch)
        for future, result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

    def _prepared(self) -> dict[Future[_Result], _Ready]:
        batch, closing = {}, time.monotonic() + _SECONDS_OPEN
        while time.monotonic() < closing:
            try:
                item, future = self._waiting.popleft()
            except IndexError:
                break
            if future.set_running_or_notify_cancel():
                try:
                    batch[future] = self._prepare(item)
                except Exception as error:
                    future.set_exception(error)
        return batch
