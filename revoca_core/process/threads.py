"""Spreads work that releases the interpreter's lock over the cores."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable

_ITEMS_OF_A_LONG_JOB = 64

_one_core_a_job = False


def give_each_job_one_core() -> None:
    """For a process that runs many jobs side by side, where threads within a job would only wait and spin."""
    global _one_core_a_job
    _one_core_a_job = True


def cores(items: int = 1) -> int:
    """How many cores a job of so many items may use.

    A container's quota throttles only work that lasts, so only a long job pays for the import that reads it.
    """
    if _one_core_a_job:
        return 1
    if items >= _ITEMS_OF_A_LONG_JOB:
        return cores_under_the_quota()
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def cores_under_the_quota() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def in_shares(work: Callable[[slice], None], count: int, least: int) -> None:
    """`work` on consecutive shares of `count` items, a thread to each. A share has `least` items or more."""
    threads = min(cores(count), count // least)
    if threads <= 1:
        work(slice(0, count))
        return
    from concurrent.futures import ThreadPoolExecutor

    shares = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, shares))  # raises what a thread raised
