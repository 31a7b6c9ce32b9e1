"""Runs that live in a real PostgreSQL. `test_vault_contract.py` tests the vault itself."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import psycopg
import pytest

import revoca
from revoca.runs.keyless_run import vault_at
from tests.portraits import view
from tests.servers import PASSWORD, in_process, sql
from tests.synthetic_vectors import npy, people, samples

slow = pytest.mark.slow


@pytest.fixture
def address(postgres, vectors):
    revoca.copy(vectors.path, address := postgres.new_database())
    return address


@slow
def test_every_command_works_and_prints_no_password(postgres, face_models, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, faces, copy = (postgres.new_database() for _ in range(3))
    np.savez("people.npz", **people(range(30)))
    np.savez("others.npz", **people(range(50, 80)))
    np.save("ada.npy", samples(102))
    view("grace", 1).save("grace.jpg")
    for words in (
        ("init", faces, "--models", face_models),
        ("detect", faces, "grace.jpg", "--draw", "drawn"),
        ("train", "vectors", "--data", "people.npz", "--out", run),
        ("enroll", run, "名" * 1000, "ada.npy", "--token-out", "token"),
        ("verify", run, "名" * 1000, "ada.npy", "--token", "token"),
        ("enroll", run, "ada", "ada.npy"),
        ("identify", run, "ada.npy"),
        ("calibrate", run, "--far", 0.01),
        ("evaluate", run, "--scores"),
        ("audit", run, "--strangers", "others.npz"),
        ("api-key", run, "gate", "--role", "door"),
        ("unlock", run, "ada"),
        ("copy", run, "backup"),
        ("copy", run, copy),
        ("evaluate", run, "backup"),
        ("revoke", run, "ada"),
        ("forget", run, "p1"),
        ("copy", "backup", run, "--replace"),
        ("copy", run, copy, "--replace"),
        ("list", run, "--json"),
        ("events", copy),
        ("rekey", run, "--to", "new.key"),
    ):
        status, *printed = command(*words)
        assert status == 0 and PASSWORD not in "".join(printed), (words, printed)
    assert {*revoca.load("backup").subjects()} - {*revoca.load(copy).subjects()} == {"ada", "p1"}
    assert revoca.load(run, key_file="new.key").verify("p2", npy(2))
    name = run.rpartition("/")[2]
    assert json.loads(Path(f"{name}-report/metrics.json").read_text())["conditions"]
    written = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in written if PASSWORD.encode() in bytes(file) + file.read_bytes()]


@slow
def test_dse_trains_enrols_and_relocates_there(postgres, faces, other_faces, small, no_training):
    run = revoca.train("dse", faces, postgres.new_database(), strangers=other_faces, **small["dse"])
    run.enroll("face-1", sorted(faces.glob("face-1/*")), replace=True, allow_duplicate=True)
    assert run.relocate(faces) and run.verify("face-1", faces / "face-1" / "1.png") and run.path is None


@slow
def test_a_keras_run_is_exported_from_there(postgres, fdfnet, tmp_path):
    revoca.copy(fdfnet.path, address := postgres.new_database())
    assert [folder.exists() for folder in revoca.load(address).export(tmp_path / "models")] == [True]


@slow
def test_a_wrong_password_an_empty_database_and_a_taken_one_are_told_apart(postgres, address, refused):
    message = refused("list", address.replace(PASSWORD, "s3cret"))
    assert "password authentication failed" in message and "s3cret" not in message
    assert "not a run" in refused("list", postgres.new_database())
    assert "exists already" in refused("init", address)


@slow
def test_each_schema_holds_a_run_of_its_own(address, vectors):
    sql(address, "CREATE SCHEMA second")
    revoca.copy(vectors.path, second := f"{address}?options=-csearch_path%3Dsecond")
    revoca.load(second).revoke("p1")
    assert "p1" in revoca.load(address).subjects()


@pytest.mark.parametrize(
    "words",
    [
        ("list", "postgresql://ada:s3@cret@127.0.0.1/door"),
        ("list", "postgresql://ada:s3/cret@127.0.0.1/door"),
        ("list", "postgresql://ada:s3%cret@127.0.0.1/door"),
        ("list", "postgresql://ada:s3cret/door"),
        ("list", "postgresql+psycopg://ada:s3cret@127.0.0.1/door"),
        ("list", "host=127.0.0.1 password=s3cret"),
        ("list", "door", "postgresql://ada:s3cret@127.0.0.1/door"),
        ("postgresql://127.0.0.1/door?password=s3cret",),
        ("evaluate", "door", "--out", "postgresql://ada:s3cret@127.0.0.1/door"),
    ],
)
def test_a_mistyped_or_misplaced_address_gives_no_password_away(words, refused):
    message = refused(*words)
    assert "cret" not in message and "s3" not in message


@slow
@pytest.mark.parametrize(
    "script",
    [
        "CREATE RULE keep AS ON DELETE TO revoca_templates DO INSTEAD NOTHING",
        "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
        "CREATE TRIGGER keep BEFORE DELETE ON revoca_templates FOR EACH ROW EXECUTE FUNCTION keep()",
        "ALTER TABLE revoca_templates ENABLE ROW LEVEL SECURITY",
        "ALTER TABLE revoca_templates RENAME TO old; CREATE VIEW revoca_templates AS SELECT * FROM old",
    ],
)
def test_revoke_never_reports_what_did_not_happen(script, address, refused):
    sql(address, script)
    assert "the definition of 'revoca_templates' is damaged" in refused("revoke", address, "p1")


@slow
def test_edited_rows_let_nobody_in_and_a_lost_ledger_stops_no_revocation(address, command):
    run = revoca.load(address)
    sql(
        address,
        "UPDATE revoca_templates SET (nonce, template, seal) ="
        " (SELECT nonce, template, seal FROM revoca_templates WHERE subject = 'p2') WHERE subject = 'p1'",
    )
    with pytest.raises(revoca.TamperedError):
        run.verify("p1", npy(2))
    sql(address, "DROP TABLE revoca_events")
    status, _, errors = command("revoke", address, "p2")
    assert status == 0 and "not on record" in errors and "p2" not in run.subjects()


@slow
def test_a_forgotten_name_and_template_leave_the_databases_files_but_not_its_log(postgres, address):
    run = revoca.load(address)
    sql(address, "SELECT pg_switch_wal()")  # so that no checkpoint here ends a segment and removes it
    run.enroll("Lovelace", samples(102))
    ((template,),) = sql(address, "SELECT template FROM revoca_templates WHERE subject = 'Lovelace'")
    sql(address, "ANALYZE")

    def traces(folder):
        sql(address, "CHECKPOINT")
        data = b"".join(
            file.read_bytes() for file in (postgres.folder / "data" / folder).glob("*") if file.is_file()
        )
        return b"Lovelace" in data, template[:32] in data or template[-32:] in data  # a page may end in one

    ((number,),) = sql(address, "SELECT oid FROM pg_database WHERE datname = current_database()")
    run.revoke("Lovelace")
    assert traces(f"base/{number}") == (True, True)
    run.forget("Lovelace")
    assert traces(f"base/{number}") == (False, False) and traces("pg_wal") == (True, True)


@slow
def test_roles_with_different_search_paths_take_turns(address):
    sql(address, "CREATE SCHEMA own")
    with ThreadPoolExecutor() as pool, vault_at(address).ledger(write=True):
        waiting = pool.submit(revoca.load(f"{address}?options=-csearch_path%3Down,public").unlock, "p1")
        assert not wait([waiting], 0.5).done
    assert waiting.exception() is None


@slow
def test_forget_holds_up_nobody_while_a_dump_is_reading(address, monkeypatch):
    monkeypatch.setattr("revoca_core.storage.postgres.vault._TRIES_TO_REWRITE", 1)
    monkeypatch.setattr("revoca_core.storage.postgres.vault._SECONDS_BETWEEN_TRIES", 0)
    run = revoca.load(address)
    with psycopg.connect(address) as dump:
        dump.execute("SELECT 1 FROM revoca_templates")
        with pytest.raises(revoca.UnavailableError, match=r"in force, but .* keeps reading"):
            run.forget("p1")
        assert "p1" not in run.subjects()


@slow
def test_a_frozen_database_is_given_up_and_accepts_nobody(address, monkeypatch):
    monkeypatch.setattr("revoca.service.reception._SECONDS_FOR_A_DOOR", 0.2)
    door = in_process(run := revoca.load(address), "door")
    assert door.get("run").status_code == 200
    monkeypatch.setattr("revoca_core.storage.postgres.connections._SECONDS_TO_ANSWER", 1)
    query = (
        "SELECT pid FROM pg_stat_activity WHERE application_name = 'revoca' AND datname = current_database()"
    )
    for call in (lambda: door.post("verify", subject="p1", image=npy(1)).raise_for_status(), run.subjects):
        run.subjects()
        backends = [pid for (pid,) in sql(address, query)]
        try:
            for pid in backends:
                os.kill(pid, signal.SIGSTOP)
            with pytest.raises(Exception, match=r"503 Service Unavailable|check the database"):
                call()
        finally:
            for pid in backends:
                os.kill(pid, signal.SIGCONT)
