"""How `speed.py` measures, and the runs that it measures."""

from __future__ import annotations

import resource
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from timeit import timeit


@dataclass(frozen=True)
class Runs:
    data: Path
    work: Path
    torch_python: str
    deepface_pythons: list[str]
    postgres: str | None

    dse = property(lambda self: self.work / "pie-door")
    dse_paper = property(lambda self: self.work / "yaleb-paper-5-256-0")
    fdfnet = property(lambda self: self.work / "fkp-half")
    fdfnet_paper = property(lambda self: self.work / "fkp-paper-3x5-1.5")
    detector = property(lambda self: self.work / "roi")


def seconds(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each work's median time, after a round to warm up. They take turns, so that noise meets all alike."""
    times = [[timeit(work, number=1) for work in works] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def peak() -> float:
    """This process's peak memory so far, in gigabytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def row(work: str, ours: float, baseline: str, theirs: float, gigabytes: float | None = None) -> str:
    """A line of the table. The ratio is the baseline's time over ours."""

    def shown(value: float) -> str:
        return f"{value:,.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"

    ratio = f"{theirs / ours:,.0f}×" if theirs / ours >= 100 else f"{theirs / ours:.3g}×"
    return (
        f"| {work} | {shown(ours)} | {baseline} | {shown(theirs)} | {ratio} | {gigabytes or peak():.2f} GB |"
    )
