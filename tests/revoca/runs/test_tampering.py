"""A run whose files or rows were changed accepts nobody."""

import contextlib
import json
import shutil
import sqlite3

import pytest

import revoca
from revoca.api.run import opened


def sql(run, statement, *values):
    with contextlib.closing(sqlite3.connect(run.path / "vault.sqlite")) as database, database:
        return database.execute(statement, values).fetchall()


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
def second_run(ready):
    """Another run of the same subjects, under the same master key."""
    return revoca.load(ready("paper"))


@pytest.mark.parametrize("tampering", TAMPERING)
def test_tampering_is_noticed(tampering, fdfnet, second_run, knuckles, command, refused):
    image = knuckles / "knuckle-0" / "1.png"
    assert command("verify", fdfnet.path, "knuckle-0", image)[0] == 0
    TAMPERING[tampering](fdfnet, second_run)
    assert "damaged or was changed" in refused("verify", fdfnet.path, "knuckle-0", image)
    assert "damaged or was changed" in refused("identify", fdfnet.path, image)


def test_a_row_does_not_outlive_its_model(dse, faces):
    with opened(dse).writing() as contents:
        contents.update({"model": contents.file("model")})
    with pytest.raises(revoca.TamperedError, match="template of 'face-0' is damaged"):
        dse.verify("face-0", faces / "face-0" / "1.png")
