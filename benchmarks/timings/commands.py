"""The command and the scripts, from a cold start."""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from support.harness import ROOT, timed

import revoca
from timings.clock import Runs, row

COMMAND = (sys.executable, "-m", "revoca")


def commands(runs: Runs) -> Iterator[str]:
    def measure(*command: str | Path, repeats: int = 5) -> tuple[float, float]:
        costs = [
            timed(*command, statuses=(2,) if "--epocs" in command else (0, 1), quiet=True)
            for _ in range(repeats)
        ]
        return statistics.median(cost["seconds"] for cost in costs), costs[-1]["gigabytes"]

    theirs, _ = measure(sys.executable, "-c", "import tensorflow")

    def line(work: str, *command: str | Path, repeats: int = 5) -> str:
        ours, gigabytes = measure(*command, repeats=repeats)
        return row(work, ours, "`import tensorflow`", theirs, gigabytes)

    with tempfile.TemporaryDirectory() as folder:
        run, large = shutil.copytree(runs.fdfnet, Path(folder, "run")), Path(folder, "large.jpg")
        subject = revoca.load(run).subjects()[0]
        face, knuckle = (
            next(path.glob("*.jpg")) for path in (runs.data / "pie32/1", runs.data / "polyu_fkp" / subject)
        )
        Image.open(face).convert("RGB").resize((8160, 6120)).save(large)
        yield line("`revoca verify`, a face", *COMMAND, "verify", runs.dse, "1", face)
        yield line("`revoca verify`, a knuckle", *COMMAND, "verify", run, subject, knuckle)
        yield line("`revoca verify`, 50 megapixels", *COMMAND, "verify", runs.dse, "1", large, repeats=3)
        yield line("`revoca identify`, a knuckle", *COMMAND, "identify", run, knuckle)
        yield line("`revoca enroll`, a knuckle", *COMMAND, "enroll", run, subject, knuckle, "--replace")
        yield line("`revoca --help`", *COMMAND, "--help")
        yield line(
            "`train.py` with a mistyped flag", sys.executable, ROOT / "train.py", "dse", "--epocs", "1"
        )
        yield line("`revoca list`", *COMMAND, "list", run)
        yield line("`revoca revoke`", *COMMAND, "revoke", run, subject, repeats=1)
        hand = next((runs.data / "polyu_hands").glob("*.jpg"))
        yield line("`revoca detect`, a hand", *COMMAND, "detect", runs.detector, hand)
        yield line("`revoca export`, FDFNet", *COMMAND, "export", run, "--out", folder, repeats=1)
        yield line("`revoca audit`, FDFNet", *COMMAND, "audit", run, repeats=1)
        evaluate = (sys.executable, ROOT / "evaluate.py", runs.dse, "--out", folder)
        yield line("`evaluate.py`, 3,198 faces", *evaluate, repeats=1)


GROUPS = {"commands": commands}
