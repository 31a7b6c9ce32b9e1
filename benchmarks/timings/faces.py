"""The scheme "face" beside deepface with the same two models, and its search among synthetic templates."""

from __future__ import annotations

import json
import operator
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from PIL import Image
from support.harness import ROOT, timed

import revoca
from revoca.api.run import opened
from revoca.runs.contents import Row
from revoca.runs.records import calibration_in
from revoca.runs.search import Match, Search
from timings.clock import Runs, peak, row, seconds

DEEPFACE = ROOT / "benchmarks/faces/with_deepface.py"
PERSON = "lfw/photos/Tony_Blair"
GENUINE = 20  # probes of a search, and as many of strangers
CALLS = 20  # in a turn, because idle threads spin for a while after the other's


def frames(
    runs: Runs, folder: str, size: tuple[int, int], count: int, person: Path | None = None
) -> list[Path]:
    """Photos of one person, enlarged to the frame's height."""
    paths = [Path(folder, f"{size[0]}-{number}.jpg") for number in range(count)]
    for path, photo in zip(paths, sorted((person or runs.data / PERSON).iterdir()), strict=False):
        frame = Image.new("RGB", size, "grey")
        frame.paste(Image.open(photo).resize((size[1], size[1])), ((size[0] - size[1]) // 2, 0))
        frame.save(path, quality=90)
    return paths


def verify(runs: Runs) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        *enrolment, probe = frames(runs, folder, (640, 480), 4)
        (large,) = frames(runs, folder, (8160, 6120), 1)
        (run := revoca.init(Path(folder, "door"))).enroll("ada", enrolment)
        for python in runs.deepface_pythons:
            yield from _beside_deepface(run, python, enrolment[0], probe, large)
        command = (sys.executable, "-m", "revoca")
        for work, *arguments in (
            ("`init`", "init", Path(folder, "other")),
            ("`enroll`, three photos", "enroll", Path(folder, "other"), "ada", *enrolment),
            ("`identify`", "identify", run.path, probe),
        ):
            cost = timed(*command, *arguments)
            yield f"| Cold {work} | {cost['seconds']:.2f} s | | | | {cost['gigabytes']:.2f} GB |"


def _beside_deepface(run: revoca.Run, python: str, enrolled: Path, probe: Path, large: Path) -> Iterator[str]:
    """Both are given a stored template, so each finds and encodes one face."""
    vectors, stored = enrolled.with_suffix(".npz"), enrolled.with_suffix(".json")
    subprocess.run([python, DEEPFACE, "vectors", vectors], input=str(enrolled), text=True, check=True)
    stored.write_text(json.dumps(np.load(vectors)["vectors"][0].tolist()))
    has_tensorflow = not subprocess.call([python, "-c", "import tensorflow"], stderr=subprocess.DEVNULL)
    baseline = f"deepface {'with' if has_tensorflow else 'without'} TensorFlow"
    for label, photo, calls in (("640×480", probe, CALLS), ("50 megapixels", large, 1)):
        assert run.verify("ada", photo)
        theirs = (python, DEEPFACE, "verify", stored, photo)
        with subprocess.Popen(
            theirs, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        ) as server:

            def ask(server: subprocess.Popen = server) -> None:
                print(file=server.stdin)
                assert server.stdout.readline() in ("True\n", "False\n")

            turns = [
                [timeit(work, number=calls) / calls for work in (partial(run.verify, "ada", photo), ask)]
                for _ in range(8)
            ]
        warm = [statistics.median(column) for column in zip(*turns[1:], strict=True)]
        yield row(f"Warm `verify`, {label}", warm[0], baseline, warm[1])
        ours = (sys.executable, "-m", "revoca", "verify", run.path, "ada", photo)
        once = ("sh", "-c", 'echo | "$@"', "sh", *theirs)
        costs = [[timed(*command, quiet=True) for command in (ours, once)] for _ in range(5)]
        cold = [statistics.median(cost["seconds"] for cost in column) for column in zip(*costs, strict=True)]
        yield row(f"Cold `verify`, {label}", cold[0], baseline, cold[1], costs[-1][0]["gigabytes"])


def filled(folder: Path, subjects: int) -> revoca.Run:
    """A run with templates of random bits, each under its own token."""
    run = revoca.init(folder)
    for start in range(0, subjects, 50_000):
        with opened(run).writing() as contents:
            names = map(str, range(start, min(start + 50_000, subjects)))
            contents.put(Row(name, os.urandom(16), b"\1" + os.urandom(512)) for name in names)
    return run


def after_an_enrolment(runs: Runs) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        *enrolment, probe = frames(runs, folder, (640, 480), 4)
        run, times = filled(Path(folder, "door"), 100_000), []
        other = revoca.load(run.path)
        for _ in range(11):
            other.enroll("ada", enrolment, replace=True)
            times.append([timeit(lambda: run.identify(probe), number=1) for _ in range(4)])
            assert run.identify(probe).subject == "ada"
            other.revoke("ada")
    first, *_, warm = np.median(times[1:], axis=0)
    yield row("`identify` among 100,000, first after an enrolment", first, "a warm one", warm)


def million(runs: Runs) -> Iterator[str]:
    """Templates of random bits are quick to make, but no stranger comes near one."""
    yield from _search(1_000_000 - GENUINE, GENUINE)


def hashed(runs: Runs) -> Iterator[str]:
    """Every template is the hash of a random vector, so strangers have near matches."""
    yield from _search(0, 100_000)


def _search(random_bits: int, hashed_vectors: int) -> Iterator[str]:
    """Half of the probes are noisy copies of enrolled vectors, near the threshold. The rest are strangers."""
    rng, size = np.random.default_rng(0), random_bits + hashed_vectors
    people = rng.normal(size=(hashed_vectors + GENUINE, 1, 1, 128)).astype(np.float32)
    probes = people[-2 * GENUINE :, 0] + rng.normal(size=(2 * GENUINE, 1, 128)).astype(np.float32) * 1.3
    with tempfile.TemporaryDirectory() as folder:
        run = opened(filled(Path(folder, "door"), random_bits))
        with run.writing() as contents:
            pipeline, threshold = run.pipeline(contents), calibration_in(contents).for_search(size)
            enrol = pipeline.protector.enrol
            contents.put(
                Row(f"p{n}", b"%d" % n, enrol(people[n], run.token(b"%d" % n))) for n in range(hashed_vectors)
            )
        cold = timeit(lambda: revoca.Run(run).identify_each([]), number=1)

        def search(vectors: np.ndarray) -> list[Match]:
            with run.with_roster() as (contents, roster):
                return list(
                    Search(roster, contents.rows_of, partial(run.gallery, pipeline)).best_matches(vectors)
                )

        found, gigabytes = search(probes), peak()
        matrix = rng.standard_normal((size, 128), np.float32)
        ours, theirs = seconds(partial(search, probes[:1]), lambda: matrix @ probes[0, 0], rounds=30)
        yield row(f"Scoring a search of {size:,}, warm", ours, "a bare float32 product", theirs, gigabytes)
        exact, last = [Match(None, 0.0)] * len(probes), None
        while True:
            with run.reading() as contents:
                stored = contents.tables.rows_after(last, 4096)
            if not stored:
                break
            rows, last = [contents.checked(*one) for one in stored.values()], max(stored)
            matches = (Match.best(rows, scores) for scores in run.gallery(pipeline, rows).score(probes))
            exact = [max(pair, key=lambda match: match.score) for pair in zip(exact, matches, strict=True)]
    named = [[m.subject if m.score >= threshold else None for m in each] for each in (found, exact)]
    nearest = sum(a.subject == b.subject for a, b in zip(found, exact, strict=True))
    yield f"The first search took {cold:.0f} s. {sum(map(bool, named[1]))} of {len(probes)} probes match."
    yield f"As in the exact search: {sum(map(operator.eq, *named))} decisions, {nearest} nearest subjects."


GROUPS = {"face": verify, "face-enrolled": after_an_enrolment, "face-hashed": hashed, "face-million": million}
