"""A full disk or a kill leaves a run as it was before a change, or as it is after it."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

import revoca
from revoca.api.run import opened
from revoca_core.crypto.keys import read_key


def everything_in(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def test_a_full_disk_leaves_the_last_good_state(fdfnet, knuckles, other_knuckles, refused, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = everything_in(fdfnet.path)
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in refused("calibrate", fdfnet.path, "--strangers", other_knuckles)
    assert everything_in(fdfnet.path) == before


DISK_CALLS = {"execute", "executemany", "write", "fsync", "replace", "link", "unlink", "open", "__exit__"}


def left_by_kills(folder, operation):
    """The folder's files just before each call that touches the disk, which is what a kill there leaves."""
    states = []

    def record(frame=None, event="c_call", function=open):
        if event == "c_call" and function.__name__ in DISK_CALLS:
            files = {
                path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
            }
            if not states or files != states[-1]:
                states.append(files)

    sys.setprofile(lambda frame, *call: "storage" in frame.f_code.co_filename and record(frame, *call))
    try:
        operation()
    finally:
        sys.setprofile(None)
    record()
    return states


OPERATIONS = {
    "re-issue": lambda run, image: run.enroll("knuckle-0", image, replace=True),
    "revoke": lambda run, image: run.revoke("knuckle-0", "knuckle-1"),
    "rekey": lambda run, image: run.rekey(run.path.with_name("new.key")),
    "retrain": lambda run, image: run.enroll("new", image, allow_duplicate=True),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_any_point_leaves_the_old_state_or_the_new(
    operation, ready, other_faces, knuckles, key_file, tmp_path, no_training
):
    name, folder = (
        ("dse", other_faces / "face-100") if operation == "retrain" else ("fast", knuckles / "knuckle-0")
    )
    run, image = revoca.load(shutil.copytree(ready(name), tmp_path / "work" / "run")), folder / "1.png"
    with opened(run).reading() as contents:
        nonces = {row.nonce for row in contents.rows()}

    def state(number, files):
        """Which key opens the run, and which of its rows are still the first ones. All must be whole."""
        (home := tmp_path / str(number)).joinpath("run").mkdir(parents=True)
        for path, data in files.items():
            (home / path).write_bytes(data)
        wanted = json.loads((home / "run" / "run.json").read_text())["key"]
        key = key_file if read_key(key_file).name == wanted else home / "new.key"
        left = revoca.load(home / "run", key_file=key)
        left.verify(left.subjects()[-1], image)
        with opened(left).reading() as contents:
            assert all(map(contents.file, contents.state["files"]))
            return key == key_file, [(row.subject, row.nonce in nonces) for row in contents.rows()]

    before = True, [(subject, True) for subject in run.subjects()]
    moments = left_by_kills(run.path.parent, lambda: OPERATIONS[operation](run, image))
    states = list(itertools.starmap(state, enumerate(moments)))
    assert len(states) > 2 and [kept for kept, _ in itertools.groupby(states)] == [before, states[-1]]


def test_a_kill_inside_the_commit_is_rolled_back(fdfnet):
    """The vault's file is half written and its journal is left behind."""
    code = """import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE templates SET template = zeroblob(100000)")
os.kill(os.getpid(), 9)"""
    before = fdfnet.subjects()
    assert (
        subprocess.run([sys.executable, "-c", code, fdfnet.path / "vault.sqlite"]).returncode
        == -signal.SIGKILL
    )
    assert (fdfnet.path / "vault.sqlite-journal").exists()
    with opened(fdfnet).reading() as contents:
        assert [row.subject for row in contents.rows()] == before
