"""Lets requests that arrive together share their transactions."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Generic, TypeVar

_SECONDS_OPEN = 0.1  # after which a batch takes no more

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
        self._lock = threading.Lock()  # for the following
        self._unbegun = 0
        self._open: dict[Future[_Result], _Ready] = {}
        self._closing = math.inf

    def submit(self, item: _Item) -> Future[_Result]:
        with self._lock:
            self._unbegun += 1
        self._threads.submit(self._work, item, future := Future[_Result]())
        return future

    def _work(self, item: _Item, future: Future[_Result]) -> None:
        with self._cores:
            with self._lock:
                self._unbegun -= 1
            prepared = self._prepared(item, future)
            with self._lock:
                self._open |= prepared
                self._closing = min(self._closing, time.monotonic() + _SECONDS_OPEN)
                if self._unbegun and time.monotonic() < self._closing:
                    return
                batch, self._open, self._closing = self._open, {}, math.inf
        try:
            results = self._finish(list(batch.values())) if batch else []
        except Exception as error:
            results = [error] * len(batch)
        for waiting, result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                waiting.set_exception(result)
            else:
                waiting.set_result(result)

    def _prepared(self, item: _Item, future: Future[_Result]) -> dict[Future[_Result], _Ready]:
        """Empty if it fails, or its caller has given up."""
        try:
            return {future: self._prepare(item)} if future.set_running_or_notify_cancel() else {}
        except Exception as error:
            future.set_exception(error)
            return {}
