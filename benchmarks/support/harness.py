"""The scripts' flags, training as a user does it, and printing tables."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import revoca
from revoca_core.data.datasets import Sample

ROOT = Path(__file__).resolve().parents[2]

# A process inherits its parent's peak memory, so commands are started from this small one.
_LAUNCHER = """
import resource, subprocess, sys, time
begun = time.monotonic()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.monotonic() - begun, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def flags(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("work", type=Path, help="where runs are kept; finished ones are not trained again")
    return parser


def timed(*command: str | Path, statuses: Sequence[int] = (0,), quiet: bool = False) -> dict[str, float]:
    """Runs a command to its end, and returns its seconds and its peak memory.

    It must end with one of `statuses`. With `quiet` its messages are dropped.
    """
    errors = subprocess.DEVNULL if quiet else None
    report = subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *command], stderr=errors)
    status, seconds, kilobytes = map(float, report.split())
    if status not in statuses:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return {"seconds": seconds, "gigabytes": kilobytes * 1024 / 1e9}


def trained(run: Path, *arguments: str | Path | float) -> dict[str, float]:
    """Runs train.py unless the run is finished, and returns what it cost."""
    record = run.with_name(f"{run.name}.json")
    if not record.exists():
        cost = timed(sys.executable, ROOT / "train.py", *map(str, arguments), "--out", run, "--resume")
        record.write_text(json.dumps(cost))
    return dict(json.loads(record.read_text()))


def conditions(run: Path, name: str = "report", **options: Any) -> dict[str, Any]:
    """The run's figures by condition. It is evaluated unless that has been done."""
    metrics = run / name / "metrics.json"
    if not metrics.exists():
        revoca.evaluate(run, out=metrics.parent, **options)
    return dict(json.loads(metrics.read_text())["conditions"])


def subset(folder: Path, samples: Iterable[Sample]) -> Path:
    """A data set of links to these samples."""
    for sample in samples:
        (source,) = sample.files.values()
        link = folder / sample.subject / source.name
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(source)
    return folder


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints Markdown, row by row as they are measured."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def spent(cost: dict[str, float]) -> str:
    return f"{cost['seconds'] / 60:.1f} min, {cost['gigabytes']:.1f} GB"
