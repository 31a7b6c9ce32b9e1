"""Forks, and a standard error that is closed or full."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import revoca

ROOT = Path(revoca.__file__).parents[1]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /dev/full")

PRELUDE = """
import os, signal, sqlite3, sys, threading, time, traceback
import revoca
from revoca.api.run import opened

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        work()
        sys.exit()  # not os._exit, so that the child also frees what it inherited
    assert os.waitpid(child, 0)[1] == 0

def hold_in_a_thread(block):
    '''Returns once another thread is inside the block. It leaves shortly after a fork has begun.'''
    inside, forking = threading.Event(), threading.Event()
    def hold():
        with block():
            inside.set()
            forking.wait()
            time.sleep(0.2)
    threading.Thread(target=hold).start()
    os.register_at_fork(before=forking.set)
    inside.wait()

run, image = revoca.load("pinned/fast"), "pinned/knuckles/knuckle-0/1.png"
"""


@pytest.fixture
def forking(pinned):
    """Runs code in a process group of its own, so that a child that hangs can be ended."""

    def run(code):
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + code]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
            try:
                errors = process.communicate(timeout=100)[1]
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        return process.returncode, re.sub(r"INFO: Created .*\n", "", errors)  # LiteRT says this once

    return run


def test_a_child_forked_while_another_thread_reads_leaves_the_vault_unlocked(forking):
    assert forking("""
def work():
    assert run.verify("knuckle-0", image)
    sqlite3.connect("pinned/fast/vault.sqlite", timeout=5).executescript("BEGIN EXCLUSIVE; COMMIT")
    assert run.revoke("knuckle-1")
hold_in_a_thread(opened(run).reading)
in_child(work)
assert "knuckle-1" not in run.subjects()
""") == (0, "")


def test_threads_that_never_stop_verifying_let_a_fork_through(forking):
    assert forking("""
def verify():
    while True:
        assert run.verify("knuckle-0", image)
run.verify("knuckle-0", image)
for _ in range(4):
    threading.Thread(target=verify, daemon=True).start()
for number in range(1, 6):
    in_child(lambda: run.revoke(f"knuckle-{number}") and run.verify("knuckle-0", image))
os._exit(0 if len(run.subjects()) == 25 else 1)
""") == (0, "")


def test_a_child_that_inherits_a_transaction_refuses_the_vault(forking):
    status, errors = forking("""
with opened(run).reading():
    in_child(run.subjects)
""")
    assert status == 1 and "forked in the middle of a transaction" in errors


def test_a_child_detects_after_its_parent_has(forking):
    assert forking("""
import roi_detector.stored
roi_detector.stored.cores = lambda *_: 2
detector, photo = revoca.load("pinned/detector"), "pinned/hands/hand-0/1.jpg"
boxes = detector.detect(photo).boxes.tolist()
def work():
    assert boxes and detector.detect(photo).boxes.tolist() == boxes
in_child(work)
in_child(lambda: globals().pop("detector"))
work()
""") == (0, "")


def test_a_child_forked_while_another_thread_is_silenced_verifies_and_is_heard(forking):
    assert forking("""
from revoca_core.process.quiet import silenced
hold_in_a_thread(silenced)
in_child(lambda: print(run.verify("knuckle-0", image).accepted, file=sys.stderr))
""") == (0, "True\n")


def test_a_child_neither_keeps_nor_frees_its_parents_training_lock(forking):
    assert forking("""
from filelock import FileLock, Timeout
def is_free():
    try:
        with FileLock(run.path / ".training.lock", timeout=0):
            return True
    except Timeout:
        return False
with opened(run).vault.training_lock():
    in_child(lambda: None)
    assert not is_free()
    if os.fork() == 0:
        os.close(2)
        time.sleep(100)
assert is_free()
""") == (0, "")


IMAGE = "pinned/knuckles/knuckle-0/1.png"
STATUSES = [
    (["-m", "revoca", "verify", "pinned/fast", "knuckle-0", IMAGE], 0),
    (["-m", "revoca", "verify", "pinned/fast", "knuckle-1", IMAGE], 1),
    (["-m", "revoca", "list", "nowhere"], 2),
    (["-m", "revoca", "verify"], 2),
    ([ROOT / "train.py", "--epocs"], 2),
    ([ROOT / "evaluate.py", "nowhere"], 2),
]


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", ""], ids=["closed", "full", "unread pipe"])
def test_a_broken_standard_error_changes_no_status(redirection, pinned):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with open(writer, "wb") as unread:
        for arguments, status in STATUSES:
            command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, *arguments]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=unread, env=environment, text=True)
            assert (done.returncode, bool(done.stdout)) == (status, status < 2), arguments


@pytest.mark.parametrize(
    "use",
    [
        "import revoca.cli; revoca.cli.main(['list', 'nowhere'])",
        f"import revoca; assert revoca.load('pinned/fast').verify('knuckle-0', {IMAGE!r})",
    ],
    ids=["command", "library"],
)
@pytest.mark.parametrize("redirection", ["2>&-", "<&- 2>&-"])
def test_no_file_takes_the_place_of_a_closed_standard_error(use, redirection, pinned):
    code = f"""{use}
import contextlib, os
with open("a", "w"), open("b", "w"), contextlib.suppress(OSError):
    os.write(2, b"native chatter")"""
    subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-c", code], check=True)
    assert Path("a").read_text() == Path("b").read_text() == ""


@pytest.mark.parametrize("call", ["run.verify('knuckle-0', image)", "run.identify(image)"])
def test_a_fork_waits_for_a_decision_in_another_thread(call, forking):
    """BLAS and functools have locks of their own, which a child would inherit."""
    assert forking(f"""
from revoca.pipeline.pipeline import Pipeline
inside, done, vectors = threading.Event(), threading.Event(), Pipeline.vectors
def slowly(*arguments):
    inside.set()
    time.sleep(0.3)
    done.set()
    return vectors(*arguments)
Pipeline.vectors = slowly
threading.Thread(target=lambda: {call}).start()
inside.wait()
in_child(lambda: sys.exit(not done.is_set()))
""") == (0, "")


def test_a_decision_leaves_standard_error_to_the_program(forking):
    assert forking("""
def redirect(*_):
    raise AssertionError
os.dup2 = redirect
assert run.verify("knuckle-0", image) and revoca.load("pinned/detector").detect("pinned/hands/hand-0/1.jpg")
""") == (0, "")
