"""Large vaults and many scores. The subjects and the scores here are synthetic."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np

import revoca
from revoca.api.run import opened
from revoca.runs.contents import Row
from revoca_core.metrics.scores import Scores
from revoca_core.protectors.biohash.projections import distance, projection, zero_crossing
from timings.clock import Runs, peak, row, seconds


def filled(runs: Runs, folder: Path, subjects: int) -> revoca.Run:
    """A copy of the FDFNet run with this many random templates, each under its own token."""
    run = revoca.load(shutil.copytree(runs.fdfnet, folder))
    run.revoke(everybody=True)
    with opened(run).writing() as contents:
        size = opened(run).pipeline(contents).protector.bits // 8
        contents.put(Row(str(n), os.urandom(16), b"\1" + os.urandom(size)) for n in range(subjects))
    return run


def vault(runs: Runs) -> Iterator[str]:
    image = next((runs.data / "polyu_fkp").glob("*/*.jpg"))
    with tempfile.TemporaryDirectory() as folder:
        small, large = (filled(runs, Path(folder, str(count)), count) for count in (100, 100_000))
        leaving = {run: map(str, range(100)) for run in (small, large)}
        for name, work in {
            "verify": lambda run: run.verify("50", image),
            "enroll": lambda run: run.enroll("50", image, replace=True),
            "enroll --allow-duplicate": lambda run: run.enroll(
                "50", image, replace=True, allow_duplicate=True
            ),
            "revoke": lambda run: run.revoke(next(leaving[run])),
        }.items():
            ours, theirs = seconds(partial(work, large), partial(work, small), rounds=20)
            yield row(f"`{name}`, 100,000 enrolled", ours, "with 100 enrolled", theirs)
        (search,) = seconds(lambda: large.identify(image))
        with opened(large).reading() as contents:
            pipeline = opened(large).pipeline(contents)
            first = opened(large).gallery(pipeline, contents.rows()[:1000])
    vectors, bits = pipeline.vectors(pipeline.read([image])), pipeline.protector.bits

    def in_turn() -> None:
        for token, template in zip(first.tokens, first.bits, strict=True):
            distance(zero_crossing(vectors[0] @ projection(token, vectors.shape[-1], bits)), template)

    baseline = "each subject's projection in turn, from 1,000"
    yield row(
        "`identify` among 100,000, warm",
        search,
        baseline,
        100 * timeit(in_turn, number=1),
    )


def metrics(runs: Runs) -> Iterator[str]:
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(660), 6)
    matrix = rng.normal(size=(3960, 660)).astype(np.float32)
    matrix[np.arange(3960), owners] += 4
    (ours,), gigabytes = seconds(lambda: Scores(matrix, owners).summary()), peak()
    from pyeer.eer_info import get_eer_stats

    scores = Scores(matrix, owners)
    (theirs,) = seconds(partial(get_eer_stats, scores.genuine, np.concatenate([*scores.impostor])), rounds=1)
    yield row("All metrics, 2.6 million scores", ours, "pyeer, without ranks or intervals", theirs, gigabytes)


GROUPS = {"vault": vault, "metrics": metrics}
