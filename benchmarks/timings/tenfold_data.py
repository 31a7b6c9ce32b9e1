"""`train.py` and `evaluate.py` on ten times the usual data, beside the usual. The subjects are synthetic."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from support.harness import ROOT, timed

from revoca.synthetic.sets import write_subjects
from timings.clock import Runs, row


def tenfold(scheme: str, kind: str, subjects: int, samples: int, runs: Runs) -> Iterator[str]:
    """Training calibrates, and is cut to a twentieth of an epoch, which grows as the whole schedule does."""
    costs = []
    for count in (10 * subjects, subjects):
        data = write_subjects(runs.work / f"synthetic-{kind}-{count}", kind, range(count), samples)
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder, "run")
            commands = [
                (ROOT / "train.py", scheme, "--data", data, "--out", run, "--epochs=0.05"),
                (ROOT / "evaluate.py", run),
            ]
            costs.append([timed(sys.executable, *command, quiet=True) for command in commands])
    for script, large, usual in zip(("train.py", "evaluate.py"), *costs, strict=True):
        baseline = f"{subjects} of them, in {usual['gigabytes']:.2f} GB"
        work = f"`{script}`, {10 * subjects:,} {kind}s with {samples} samples each"
        yield row(work, large["seconds"], baseline, usual["seconds"], large["gigabytes"])


GROUPS = {
    "many-knuckles": partial(tenfold, "fdfnet", "knuckle", 660, 12),
    "many-faces": partial(tenfold, "dse", "face", 68, 170),
}
