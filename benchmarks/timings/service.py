"""`revoca serve` with 100,000 enrolled, beside the Python API and deepface's own service. Linux only.

Twelve of LFW's people make the claims. All other templates are random bits.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import revoca
from revoca.api.run import opened
from revoca.ledger.enrolments import record_enrolments
from revoca.runs.keyless_run import vault_at
from timings.clock import Runs
from timings.faces import filled, frames
from timings.http_load import Load, request, send

ENROLLED, PEOPLE = 100_000, 12
ROUNDS, CALLS, CALLERS = 15, 200, 8
LONG = 20_000

_Claim = tuple[str, bytes, bytes]  # a subject, an enrolment photo, and a probe
_worker_run: revoca.Run


def rates(runs: Runs) -> Iterator[str]:
    """All take turns, so that noise meets them alike. The first round warms up."""
    with _doors(runs) as (folder, claims, doors), contextlib.ExitStack() as stack:
        turns: dict[str, Callable[[], Load]] = {}
        for label, pinned in (("Two processes with the Python API", False), ("The same, a core each", True)):
            turns[label] = stack.enter_context(_direct(folder, claims, pinned))
        for label, (url, _, messages) in doors.items():
            turns[f"The service, {label}"] = partial(send, url, messages, CALLS, CALLERS)
            turns[f"The same with 4 callers, {label}"] = partial(send, url, messages, CALLS, 4)
            turns[f"The same with one caller, {label}"] = partial(send, url, messages, CALLS // 4, 1)
        for python in runs.deepface_pythons[:1]:
            url, models = (
                stack.enter_context(_deepface(python)),
                {"model_name": "SFace", "detector_backend": "yunet"},
            )
            pairs = [request("/verify", {"img1": ("1", a), "img2": ("2", b), **models}) for _, a, b in claims]
            alone = [request("/represent", {"img": ("1", probe), **models}) for _, _, probe in claims]
            turns["deepface's `/verify`"] = partial(send, url, pairs, CALLS // 5, CALLERS)
            turns["deepface's `/represent`"] = partial(send, url, alone, CALLS // 4, CALLERS)
        rounds = [{label: turn() for label, turn in turns.items()} for _ in range(ROUNDS + 1)][1:]
    for label in turns:
        loads = [one[label] for one in rounds]
        assert "service" not in label or all(b'"accepted":true' in r for load in loads for r in load.replies)
        middle, tail = np.percentile([x for load in loads for x in load.latencies], [50, 99]) * 1000
        each = [load.rate for load in loads]
        rate = f"{statistics.median(each):.1f} a second ({min(each):.1f} to {max(each):.1f})"
        share = statistics.median(one[label].rate / next(iter(one.values())).rate for one in rounds)
        yield f"| {label} | {rate} | {share:.0%} of the first | 50th: {middle:.0f} ms | 99th: {tail:.0f} ms |"


def memory(runs: Runs) -> Iterator[str]:
    with _doors(runs) as (_, _, doors):
        for label, (url, server, messages) in doors.items():
            sizes = []
            for _ in range(10):
                send(url, messages, LONG // 10, CALLERS)
                sizes.append(_resident_megabytes(server))
            yield f"| {label}: MB after each {LONG // 10:,} requests | {[round(size) for size in sizes]} |"


def changes(runs: Runs) -> Iterator[str]:
    with _doors(runs) as (folder, claims, _):
        for label, place in {"a folder": folder, "PostgreSQL": runs.postgres}.items():
            if not place:
                continue
            run, (subject, photo, probe) = revoca.load(place), claims[0]
            run.identify(probe)
            backup = folder.with_name(f"backup of {label}")
            for work, call in {
                "enroll": partial(run.enroll, subject, [photo, probe], replace=True),
                "copy": partial(revoca.copy, place, backup),
                "revoke": partial(run.revoke, "1"),
                "forget": partial(run.forget, "2"),
                "copy --replace": partial(revoca.copy, backup, place, replace=True),
            }.items():
                begun = time.perf_counter()
                call()
                yield f"| `{work}`, {label} | {time.perf_counter() - begun:.2f} s |"


@contextlib.contextmanager
def _doors(runs: Runs) -> Iterator[tuple[Path, list[_Claim], dict[str, tuple[str, int, list[bytes]]]]]:
    """The run's folder, the claims, and for each vault a server's address and process, and its requests."""
    with tempfile.TemporaryDirectory(dir=runs.work) as scratch, contextlib.ExitStack() as stack:
        run = filled(folder := Path(scratch, "door"), ENROLLED - PEOPLE)
        with opened(run).writing() as contents:
            record_enrolments(contents.ledger, list(contents.tables.rows()))
        claims, key, doors = _enrolled(runs, run, scratch), run.api_key("door", "door"), {}
        messages = [
            request("/v1/verify", {"subject": n, "image": ("1", probe)}, key) for n, _, probe in claims
        ]
        if runs.postgres:
            revoca.copy(folder, runs.postgres)
            stack.callback(vault_at(runs.postgres).discard)
        for label, place in {"a folder": folder, "PostgreSQL": runs.postgres}.items():
            if place:
                server = stack.enter_context(
                    _started(sys.executable, "-m", "revoca", "serve", place, "--port=0")
                )
                doors[label] = server.stdout.readline().split()[-1], server.pid, messages
        yield folder, claims, doors


def _enrolled(runs: Runs, run: revoca.Run, scratch: str) -> list[_Claim]:
    """From the end of the alphabet, for the service's batches and threads were tuned on its start."""
    claims = []
    for person in (
        p for p in sorted((runs.data / "lfw/photos").iterdir(), reverse=True) if len(list(p.iterdir())) >= 4
    ):
        *photos, probe = (p.read_bytes() for p in frames(runs, scratch, (640, 480), 4, person))
        with contextlib.suppress(revoca.RefusedError):
            run.enroll(person.name, photos, allow_duplicate=True)
            if run.verify(person.name, probe):  # or the claims would soon be locked out, and cost less
                claims.append((person.name, photos[0], probe))
        if len(claims) == PEOPLE:
            break
    return claims


@contextlib.contextmanager
def _started(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def _deepface(python: str) -> Iterator[str]:
    """Under gunicorn, as its makers run it, but with a worker for each core."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = (
        "--workers=2",
        f"--bind=127.0.0.1:{port}",
        "--log-level=error",
        "deepface.api.src.app:create_app()",
    )
    with _started(python, "-m", "gunicorn", *flags):
        time.sleep(5)
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def _direct(folder: Path, claims: list[_Claim], pinned: bool) -> Iterator[Callable[[], Load]]:
    context, cores = multiprocessing.get_context("spawn"), sorted(os.sched_getaffinity(0))[:2]
    with contextlib.ExitStack() as stack:
        pools = [
            stack.enter_context(context.Pool(1, _open, (folder, {core} if pinned else set(cores))))
            for core in cores
        ]

        def turn() -> Load:
            jobs = [pool.apply_async(_verify, (claims, CALLS // 2)) for pool in pools]
            each = [job.get() for job in jobs]
            rate = sum(len(latencies) / sum(latencies) for latencies in each)
            return Load(CALLS / rate, [x for latencies in each for x in latencies], [])

        yield turn


def _open(folder: Path, cores: set[int]) -> None:
    global _worker_run
    os.sched_setaffinity(0, cores)
    _worker_run = revoca.load(folder)


def _verify(claims: list[_Claim], count: int) -> list[float]:
    latencies = []
    for number in range(count):
        (subject, _, probe), begun = claims[number % len(claims)], time.perf_counter()
        assert _worker_run.verify(subject, probe)
        latencies.append(time.perf_counter() - begun)
    return latencies


def _resident_megabytes(process: int) -> float:
    """With its children's."""
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6 + sum(_resident_megabytes(int(one)) for one in children)


GROUPS = {"service": rates, "service-memory": memory, "service-changes": changes}
