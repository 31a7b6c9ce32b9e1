import csv
import json
import sqlite3

import numpy as np
import pytest

import revoca
from revoca.api.run import opened
from tests.servers import in_process
from tests.synthetic_vectors import npy, people, samples, with_everybody


def everything_in(run):
    """Every file's bytes, and all that the key unseals."""
    found = [file.read_bytes() for file in run.path.rglob("*") if file.is_file()]
    with opened(run).reading() as contents:
        found += [json.dumps(contents.state, ensure_ascii=False).encode()]
        found += [*map(contents.file, contents.state["files"]), *(row.sources for row in contents.rows())]
    return b"".join([*found, repr(list(run.events())).encode()])


@pytest.mark.parametrize("name", ["Lovelace", '=Lovelace, "A" <&>'])
@pytest.mark.parametrize("revoked_before", [False, True])
def test_the_name_is_nowhere_in_the_run_and_the_rest_stays(name, revoked_before, tmp_path, command):
    data = people(range(30), 5)
    data["subjects"] = np.where(data["subjects"] == "p1", name, data["subjects"])
    data["vectors"][9] = samples(2, 1, first=9)  # so that she is among those who fail most
    np.savez(tmp_path / "people.npz", **data, names=[f"{one} {n}" for n, one in enumerate(data["subjects"])])
    run = revoca.train("vectors", tmp_path / "people.npz", tmp_path / "run", shots=4, split="first")
    with_everybody(run, data)
    report = revoca.evaluate(run, scores=True).report
    scores = report.with_name("scores") / "stolen_token.csv"
    lines = list(csv.reader(scores.read_text().splitlines()))
    assert "Lovelace" in report.read_text()
    in_process(run).post("verify", subject=name, image=npy(1))
    with sqlite3.connect(run.path / "vault.sqlite") as db:  # as another program may leave it in free pages
        db.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE t AS SELECT subject FROM templates; DROP TABLE t"
        )
    if revoked_before:
        run.revoke(name)
    hers = {event.subject_id for event in run.events() if event.subject == name}

    assert command("forget", run.path, name)[:2] == (0, f"Forgot {name}\n")
    assert b"Lovelace" not in everything_in(run) and len(run.subjects()) == 29
    kept = [line for line in lines if "Lovelace" not in line[0] + line[1]]
    assert list(csv.reader(scores.read_text().splitlines())) == kept and len(kept) == 29 * 29 + 1
    events = [event for event in run.events() if event.subject_id in hers]
    assert [e.action for e in events] == ["enroll", "verify", *["revoke"] * revoked_before, "forget"]
    assert revoca.evaluate(run).metrics["data"]["subjects"] == 29

    run.enroll(name, samples(1))
    assert list(run.events())[-1].subject_id not in hers


def test_a_name_that_is_nowhere_is_refused(vectors, refused):
    assert "'ada' is nowhere in the run" in refused("forget", vectors.path, "ada")


@pytest.mark.parametrize(
    ("name", "subject", "other"), [("dse", "face-7", "face-1"), ("fast", "knuckle-7", "knuckle-1")]
)
def test_a_run_of_format_1_forgets_and_still_works(name, subject, other, pinned):
    run = revoca.load(pinned / name)
    revoca.evaluate(run, scores=True)
    run.forget(subject)
    assert subject.encode() not in everything_in(run)
    assert run.verify(other, next(pinned.glob(f"*s/{other}/1.png")))
    assert revoca.evaluate(run).metrics["data"]["subjects"] == len(run.subjects())
