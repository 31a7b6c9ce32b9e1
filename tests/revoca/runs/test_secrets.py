"""Where secrets come from, and that none lies in the clear or outlives its revocation."""

import os
import random
import shutil
import tempfile

import numpy as np
import pytest

import revoca
from dse_tf.hashing.codes import code_of
from revoca.api.run import opened
from revoca.runs.checkpoints import SealedCheckpoints
from revoca_core.crypto.keys import read_key


def everything_in(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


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
        SealedCheckpoints, "clear", lambda self: seen.append(everything_in(tmp_path / "run" / "checkpoints"))
    )
    run = revoca.train(kind, data, tmp_path / "run", **{**small[kind], "epochs": 0.1, "calibrate": False})
    weights = [
        weight.tobytes()[:32]
        for weight in run.keras_model().get_weights()
        if weight.ndim > 1 and weight.all()
    ]
    assert len(seen[0]) > 10_000 and len(weights) > 2
    revoca.evaluate(run)

    with (sealed := opened(run)).reading() as contents:
        tokens, pipeline = [sealed.token(row.nonce) for row in contents.rows()], sealed.pipeline(contents)
    sample = pipeline.read([next(data.glob("*/1.png"))])
    secrets = [*tokens, *(np.packbits(code_of(token, 256)).tobytes() for token in tokens), *weights]
    secrets += [sealed.secret.value, read_key(key_file).value, sample.pixels[0, 0, 10].tobytes()]
    secrets += [pipeline.vectors(sample).tobytes()[:16], pipeline.texture.centre.tobytes()[:16]]
    folder = everything_in(tmp_path)
    assert not [secret for secret in secrets if secret in folder or secret.hex().encode() in folder]


def test_revocation_and_reissue_leave_no_trace(fdfnet, knuckles):
    with opened(fdfnet).transaction() as tables:
        old = [value for _, *values in list(tables.rows())[:20] for value in values]
    assert all(value in everything_in(fdfnet.path) for value in old)
    fdfnet.enroll("knuckle-0", knuckles / "knuckle-0" / "1.png", replace=True)
    fdfnet.revoke(*(f"knuckle-{number}" for number in range(1, 20)))
    assert not any(value[:16] in everything_in(fdfnet.path) for value in old)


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


@pytest.fixture(scope="session")
def shared_draw():
    return os.urandom(8)


def test_the_shared_runs_of_these_tests_have_seeded_secrets(shared_draw):
    assert shared_draw == random.Random("shared_draw" + os.environ.get("TEST_SEED", "")).randbytes(8)


def test_secrets_come_from_the_operating_system_and_not_from_the_seed(
    knuckles, small, tmp_path, no_training, monkeypatch
):
    monkeypatch.setattr(os, "urandom", random._urandom)  # other tests draw their secrets from a seed
    secrets = set()
    for name in "ab":
        run = opened(revoca.train("fdfnet", knuckles, tmp_path / name, **small["fdfnet"], calibrate=False))
        with run.reading() as contents:
            secrets |= {run.secret.value, run.run_token, *contents.row("knuckle-0")[1:3]}
    assert len(secrets) == 8
