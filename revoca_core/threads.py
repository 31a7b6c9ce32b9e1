"""Spreads work that releases the interpreter's lock over the cores."""

from __future__ import annotations

import os
from collections.abc import Callable


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_shares(work: Callable[[slice], None], count: int, least: int) -> None:
    """`work` on consecutive shares of `count` items, a thread to each. A share has `least` items or more."""
    threads = min(cores(), count // least)
    if threads <= 1:
        work(slice(0, count))
        return
    from concurrent.futures import ThreadPoolExecutor

    shares = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, shares))  # raises what a thread raised
