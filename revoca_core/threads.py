"""Spreads work that releases the interpreter's lock over the cores."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_shares(work: Callable[[slice], _Result], count: int, least: int) -> list[_Result]:
    """`work` on consecutive shares of `count` items, a thread to each. A share has `least` items or more."""
    threads = min(cores(), count // least)
    if threads <= 1:
        return [work(slice(0, count))]
    from concurrent.futures import ThreadPoolExecutor

    shares = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, shares))
