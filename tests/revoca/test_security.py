"""The promises of docs/security.md."""

import contextlib
import errno
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile

import numpy as np
import pytest

import revoca
from dse_tf.protector import code_of
from revoca import RevocaError
from revoca_core.checkpoints import Checkpoints
from revoca_core.keys import read_key


def everything_in(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def sql(run, statement, *values):
    with contextlib.closing(sqlite3.connect(run.path / "vault.sqlite")) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.mark.parametrize(("kind", "data"), [("dse", "faces"), ("fdfnet", "knuckles")])
def test_no_secret_is_found_in_the_folder_or_in_temporary_files(
    kind, data, small, key_file, tmp_path, monkeypatch, request
):
    data, seen = request.getfixturevalue(data), []
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setenv("TMPDIR", str(temporary))
    for module, name in ((shutil, "rmtree"), (os, "unlink"), (os, "remove")):  # whatever is written stays
        monkeypatch.setattr(module, name, lambda *_, **__: None)
    monkeypatch.setattr(
        Checkpoints, "clear", lambda self: seen.append(everything_in(tmp_path / "run" / "checkpoints"))
    )
    run = revoca.train(kind, data, tmp_path / "run", **{**small[kind], "epochs": 0.1, "calibrate": False})
    weights = [
        weight.tobytes()[:32]
        for weight in run.keras_model().get_weights()
        if weight.ndim > 1 and weight.all()
    ]
    assert len(seen[0]) > 10_000 and len(weights) > 2
    revoca.evaluate(run)

    with run.store.reading() as contents:
        tokens, loaded = [run.store.token(row.nonce) for row in contents.rows()], run.loaded(contents)
    sample = loaded.reader.read([next(data.glob("*/1.png"))])
    secrets = [*tokens, *(np.packbits(code_of(token, 256)).tobytes() for token in tokens), *weights]
    secrets += [run.store.secret.value, read_key(key_file).value, sample.pixels[0, 0, 10].tobytes()]
    secrets += [loaded.system.encoder(sample).tobytes()[:16], loaded.system.likeness.centre.tobytes()[:16]]
    folder = everything_in(tmp_path)
    assert not [secret for secret in secrets if secret in folder or secret.hex().encode() in folder]


def test_revocation_and_reissue_leave_no_trace(fdfnet, knuckles):
    old = list(itertools.chain(*sql(fdfnet, "SELECT nonce, template, seal FROM templates LIMIT 20")))
    assert all(value in everything_in(fdfnet.path) for value in old)
    fdfnet.enroll("knuckle-0", knuckles / "knuckle-0" / "1.png", replace=True)
    fdfnet.revoke(*(f"knuckle-{number}" for number in range(1, 20)))
    assert not any(value[:16] in everything_in(fdfnet.path) for value in old)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def edit_settings(run, **changes):
    header = json.loads((run.path / "run.json").read_text())
    header["settings"].update(changes)
    (run.path / "run.json").write_text(json.dumps(header))


def row_of(run, subject):
    return sql(run, "SELECT nonce, template, seal FROM templates WHERE subject = ?", subject)[0]


def put_row(run, values):
    sql(run, "REPLACE INTO templates VALUES ('knuckle-0', ?, ?, ?)", *values)


STATE = "SELECT value FROM run WHERE name = 'state'"
TAMPERING = {
    "a changed template": lambda run, _: sql(
        run, "UPDATE templates SET template = zeroblob(length(template))"
    ),
    "a changed nonce": lambda run, _: sql(run, "UPDATE templates SET nonce = randomblob(16)"),
    "a swapped row": lambda run, _: put_row(run, row_of(run, "knuckle-1")),
    "a row of another run": lambda run, other: put_row(run, row_of(other, "knuckle-0")),
    "a forged row": lambda run, _: put_row(run, (*row_of(run, "knuckle-0")[:2], b"")),
    "a row of other types": lambda run, _: put_row(run, (1, "text", 2.5)),
    "a changed threshold": lambda run, _: sql(
        run, "UPDATE run SET value = substr(value, 2) WHERE name = 'state'"
    ),
    "another run's thresholds": lambda run, other: sql(
        run, "REPLACE INTO run VALUES ('state', ?)", *sql(other, STATE)[0]
    ),
    "a changed model": lambda run, _: flip(next(run.path.glob("model-*"))),
    "another run's model": lambda run, other: shutil.copy(
        next(other.path.glob("model-*")), next(run.path.glob("model-*"))
    ),
    "no model": lambda run, _: next(run.path.glob("model-*")).unlink(),
    "another run's vault": lambda run, other: shutil.copy(other.path / "vault.sqlite", run.path),
    "no database": lambda run, _: (run.path / "vault.sqlite").write_bytes(b"x" * 4096),
    "no vault": lambda run, _: (run.path / "vault.sqlite").unlink(),
    "a trigger against revocation": lambda run, _: sql(
        run, "CREATE TRIGGER keep BEFORE DELETE ON templates BEGIN SELECT RAISE(IGNORE); END"
    ),
    "changed settings": lambda run, _: edit_settings(run, seed=1),
}


@pytest.fixture(scope="module")
def second_run(knuckles, small, tmp_path_factory):
    fields = {**small["fdfnet"], "epochs": 0.01, "calibrate": False}
    return revoca.train("fdfnet", knuckles, tmp_path_factory.mktemp("second") / "run", **fields)


@pytest.mark.parametrize("tampering", TAMPERING)
def test_tampering_is_noticed(tampering, fdfnet, second_run, knuckles, command, refused):
    image = knuckles / "knuckle-0" / "1.png"
    assert command("verify", fdfnet.path, "knuckle-0", image)[0] == 0
    TAMPERING[tampering](fdfnet, second_run)
    assert "damaged or was changed" in refused("verify", fdfnet.path, "knuckle-0", image)
    assert "damaged or was changed" in refused("identify", fdfnet.path, image)


def test_a_row_does_not_outlive_its_model(dse, faces):
    with dse.store.writing() as contents:
        contents.update({"model": contents.file("model")})
    with pytest.raises(RevocaError, match="template of 'face-0' is damaged"):
        dse.verify("face-0", faces / "face-0" / "1.png")


def test_rekey_keeps_the_templates_and_a_wrong_key_is_named(
    fdfnet, knuckles, key_file, tmp_path, command, refused, monkeypatch
):
    verify, new = ("verify", fdfnet.path, "knuckle-0", knuckles / "knuckle-0" / "1.png"), tmp_path / "new.key"
    before = command(*verify)
    assert command("rekey", fdfnet.path, "--to", new)[0] == 0
    assert f"needs the master key {read_key(new).name}, but {key_file} holds" in refused(*verify)
    monkeypatch.setenv("REVOCA_KEY_FILE", str(tmp_path / "lost.key"))
    assert "lost.key does not exist" in refused(*verify)
    monkeypatch.setenv("REVOCA_KEY_FILE", str(new))
    assert command(*verify) == before


def test_a_full_disk_leaves_the_last_good_state(fdfnet, knuckles, other_knuckles, refused, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = everything_in(fdfnet.path)
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in refused("calibrate", fdfnet.path, "--strangers", other_knuckles)
    assert everything_in(fdfnet.path) == before


# Runs an operation in a forked child, which is killed just before its n-th call that touches the disk, for
# every n. Each child has its own copy of the run. A refit is given a finished result in place of training.
KILLER = """
import itertools, os, shutil, signal, sqlite3, sys
from pathlib import Path
import revoca
from revoca import installing
source, work, image, operation = sys.argv[1:]

def finished(design, data, rows, trainer, strangers, far):
    with run.store.reading() as contents:
        system, calibration = run.loaded(contents).system, revoca.run.calibration_in(contents)
    rows = [row._replace(template=system.protector.enrol(None, t)) for row, t in zip(rows, data.tokens)]
    return installing.Fitted(system, rows, calibration, None, {}, [])

installing.fit, installing.local_trainer = finished, lambda seed: None
DISK = {"execute", "executemany", "write", "fsync", "replace", "link", "unlink"}
for n in itertools.count():
    run = revoca.load(shutil.copytree(source, Path(work, str(n))))
    key = Path(work, f"{n}.key")
    if os.fork() == 0:
        calls = itertools.count()
        def watch(frame, event, function):
            if event == "c_call" and function.__name__ in DISK and next(calls) == n:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.setprofile(watch)
        eval(operation)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
"""


@pytest.mark.parametrize(
    ("kind", "operation"),
    [
        ("fdfnet", "run.enroll('knuckle-0', image, replace=True)"),
        ("fdfnet", "run.revoke('knuckle-0', 'knuckle-1')"),
        ("fdfnet", "run.rekey(key)"),
        ("dse", "run.enroll('new', image, allow_duplicate=True)"),
    ],
)
def test_a_kill_at_any_point_leaves_the_old_state_or_the_new(
    kind, operation, other_faces, knuckles, key_file, tmp_path, request
):
    run, image = (
        request.getfixturevalue(kind),
        (other_faces / "face-100" if kind == "dse" else knuckles / "knuckle-0") / "1.png",
    )
    (work := tmp_path / "work").mkdir()
    subprocess.run(
        [sys.executable, "-c", KILLER, run.path, work, image, operation], check=True, capture_output=True
    )

    def state(path):
        """Which key opens the run, and which of its rows are still the first ones. All must be whole."""
        wanted = json.loads((path / "run.json").read_text())["key"]
        key = key_file if read_key(key_file).name == wanted else path.with_suffix(".key")
        opened = revoca.load(path, key_file=key)
        opened.verify(opened.subjects()[-1], image)
        with opened.store.reading() as contents:
            assert contents.file("split") and contents.file("strangers")
            return key == key_file, [(row.subject, row.nonce in nonces) for row in contents.rows()]

    nonces = {nonce for (nonce,) in sql(run, "SELECT nonce FROM templates")}
    states = [state(work / str(n)) for n in range(sum(path.is_dir() for path in work.iterdir()))]
    assert len(states) > 5 and [kept for kept, _ in itertools.groupby(states)] == [
        state(run.path),
        states[-1],
    ]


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
    with fdfnet.store.reading() as contents:
        assert [row.subject for row in contents.rows()] == before


@pytest.mark.parametrize(
    ("kind", "others", "leak"), [("dse", "other_faces", 0.5), ("fdfnet", "other_knuckles", 0.85)]
)
def test_the_audit_finds_templates_unlinkable_and_the_key_essential(kind, others, leak, command, request):
    run = request.getfixturevalue(kind)
    vault = (run.path / "vault.sqlite").read_bytes()
    assert command("audit", run.path, "--strangers", request.getfixturevalue(others))[0] == 0
    figures = json.loads((run.path / "report" / "audit.json").read_text())
    # An old template is unrelated to its successor, so it gets in no more often than a stranger does.
    assert max(figures["false_accepts"], figures["revoked_matches"]) < 0.015
    assert max(figures["d_sys_keys"], figures["d_sys_reissue"]) < 0.1
    assert figures["leak"] > leak and (run.path / "vault.sqlite").read_bytes() == vault


def test_the_audit_catches_a_token_that_does_nothing(fdfnet, monkeypatch):
    monkeypatch.setattr("fdfnet_tf.protector.stream", lambda *_: bytes(32))
    figures = fdfnet.audit().figures
    assert (
        figures["d_sys_reissue"] > 0.9
        and figures["revoked_matches"] == 1
        and figures["false_accepts"] is None
    )


def test_strangers_who_set_the_threshold_are_never_reported(fdfnet, other_knuckles, refused):
    fdfnet.calibrate(strangers=other_knuckles)
    for name in ("audit", "evaluate"):
        assert "has used these photos" in refused(name, fdfnet.path, "--strangers", other_knuckles)


def test_strangers_who_are_rejected_unseen_cannot_loosen_the_threshold(fdfnet, other_faces, refused):
    before = fdfnet.calibrate()
    for name in ("calibrate", "audit"):
        assert "unlike those that the run was trained on" in refused(
            name, fdfnet.path, "--strangers", other_faces
        )
    assert fdfnet.calibrate() == before


def test_an_enrolled_person_is_no_stranger(fdfnet, other_knuckles):
    fdfnet.enroll("knuckle-100", other_knuckles / "knuckle-100" / "1.png", allow_duplicate=True)
    assert fdfnet.calibrate(strangers=other_knuckles).people == 19


def test_a_run_that_trained_on_other_people_is_audited(fdfnet, other_knuckles):
    fdfnet.revoke(everybody=True)
    fdfnet.enroll("knuckle-100", other_knuckles / "knuckle-100" / "1.png")
    assert fdfnet.audit(other_knuckles).figures["false_accepts"] < 0.02


@pytest.fixture(scope="session")
def shared_draw():
    return os.urandom(8)


def test_the_shared_runs_of_these_tests_have_seeded_secrets(shared_draw):
    assert shared_draw == random.Random("shared_draw" + os.environ.get("TEST_SEED", "")).randbytes(8)


def test_secrets_come_from_the_operating_system_and_not_from_the_seed(knuckles, small, tmp_path, python):
    """In a process of its own, because other tests draw their secrets from a seed."""
    code = """import json, sys, revoca
for name in "ab":
    run = revoca.train("fdfnet", sys.argv[1], f"{sys.argv[2]}/{name}", **json.loads(sys.argv[3]))
    with run.store.reading() as contents:
        row = contents.row("knuckle-0")
    print(run.store.secret.value.hex(), row.nonce.hex(), row.template.hex())"""
    fields = {**small["fdfnet"], "epochs": 0.01, "calibrate": False}
    assert len(set(python(code, knuckles, tmp_path, json.dumps(fields)).split())) == 6
