"""Backups, and what a restore may and may not bring back."""

import itertools
import shutil
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import revoca
from revoca.api.run import opened
from revoca.runs.keyless_run import KeylessRun, vault_at
from revoca.upkeep import copying
from revoca.upkeep.event_merging import EventSummary
from revoca_core.storage.folder_vault import FolderFiles
from tests.servers import in_process
from tests.synthetic_vectors import npy, people, samples


def rows(place):
    with opened(place).reading() as contents:
        return {row.subject: row for row in contents.rows()}


def stored(run):
    with opened(run).reading() as contents:
        return b"".join([contents.file("split"), *(file.read_bytes() for file in run.path.glob("*.sqlite"))])


def test_a_copy_is_whole_and_needs_no_key(vectors, command, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "_EVENTS_AT_ONCE", 8)
    vectors.api_key("gate", "door")
    with monkeypatch.context() as patch:
        patch.setenv("REVOCA_KEY_FILE", "absent")
        assert command("copy", vectors.path, tmp_path / "a" / "b")[:2] == (0, f"Copied to {tmp_path}/a/b\n")
    copy = revoca.load(tmp_path / "a" / "b")
    assert (rows(copy), list(copy.events())) == (rows(vectors), list(vectors.events()))
    assert (copy.api_keys(), copy.enrolment_times()) == ({"gate": "door"}, vectors.enrolment_times())
    assert copy.verify("p1", npy(1)) == vectors.verify("p1", npy(1))


def test_nothing_else_is_ever_overwritten(vectors, refused, tmp_path):
    other = revoca.train("vectors", people(range(12)), tmp_path / "other")
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "1.jpg").touch()
    before = rows(other)
    assert "or add --replace" in refused("copy", vectors.path, other.path)
    assert "is another run" in refused("copy", vectors.path, other.path, "--replace")
    assert "exists already" in refused("copy", vectors.path, tmp_path / "photos", "--replace")
    assert "inside the run" in refused("copy", vectors.path, vectors.path / "backup")
    assert rows(other) == before and (tmp_path / "photos" / "1.jpg").exists()


def test_a_copy_that_fails_leaves_nothing(vectors, refused, tmp_path, monkeypatch):
    write = FolderFiles.write

    def until_full(files, name, data, **options):
        if name == "history.json":
            raise OSError(28, "No space left on device")
        write(files, name, data, **options)

    monkeypatch.setattr(FolderFiles, "write", until_full)
    assert "No space left" in refused("copy", vectors.path, tmp_path / "backup")
    assert not (tmp_path / "backup").exists()


def test_a_restore_brings_back_nothing_that_was_withdrawn_and_loses_nothing_else(vectors, command, tmp_path):
    leaked, admin = in_process(vectors, "door", "leaked"), in_process(vectors)
    revoca.copy(vectors.path, tmp_path / "backup")
    vectors.revoke("p1")
    KeylessRun(vault_at(vectors.path)).revoke(["p2"])
    vectors.enroll("p3", samples(103), replace=True)
    vectors.forget("p29")
    vectors.enroll("ada", samples(102))
    vectors.revoke_api_key("leaked")
    assert [admin.post("verify", subject="p5", image=npy(6)).status_code for _ in range(5)] == [200] * 5
    expected, events = rows(vectors), list(vectors.events())
    with sqlite3.connect(vectors.path / "vault.sqlite") as db:
        db.execute("DELETE FROM templates WHERE subject = 'p4'")
        db.execute("UPDATE templates SET template = x'00' WHERE subject = 'p6'")
    next(vectors.path.glob("model-*")).unlink()

    status, _, errors = command("copy", tmp_path / "backup", vectors.path, "--replace")
    assert status == 0 and "have been revoked: 'p1', 'p2'." in errors and "copied: 'ada', 'p3'." in errors
    assert rows(vectors.path) == expected and b"p29" not in stored(vectors) and "p29" not in errors
    with opened(vectors).ledger() as ledger:
        assert ledger.get("attempts", ledger.digest("attempts", "p29")) is None
    *earlier, last = vectors.events()
    assert earlier == events and (last.action, last.result) == ("copy", "done")
    assert leaked.get("run").status_code == 401
    assert admin.post("verify", subject="p5", image=npy(5)).status_code == 429
    assert admin.post("verify", subject="p4", image=npy(4)).json()["accepted"]


steps = st.tuples(
    st.sampled_from(["enrol", "enrol", "revoke", "forget", "back up", "refresh", "restore", "restore"]),
    st.integers(0, 2),
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(steps, min_size=4, max_size=10))
def test_no_history_of_backups_and_restores_changes_who_is_enrolled(
    shared_vectors, tmp_path_factory, history
):
    folder = tmp_path_factory.mktemp("history")
    run, backups, numbers = (
        revoca.load(shutil.copytree(shared_vectors, folder / "run")),
        [],
        itertools.count(),
    )
    known = set(run.subjects())
    for step, number in [("back up", 0), *history, ("restore", 0)]:
        name, before = f"p2{number}", rows(run)
        if step == "enrol":
            run.enroll(name, samples(200 + next(numbers)), replace=True, allow_duplicate=True)
            known.add(name)
        elif step == "revoke" and name in before:
            run.revoke(name)
        elif step == "forget" and name in known:
            run.forget(name)
            known.remove(name)
        elif step == "back up":
            backups.append(folder / str(len(backups)))
            revoca.copy(run.path, backups[-1])
        elif step in ("refresh", "restore"):
            pair = (run.path, backups[number % len(backups)])[:: 1 if step == "refresh" else -1]
            named = {(e.time, e.action, e.subject) for e in run.events()}
            revoca.copy(*pair, replace=True)
            target = revoca.load(pair[1])
            assert rows(target) == before and target.enrolment_times() == run.enrolment_times()
            assert {(e.time, e.action, e.subject) for e in target.events() if e.action != "copy"} == {
                one for one in named if one[1] != "copy"
            }
            assert {event.status for event in target.events()} == {"authentic"}
            assert {f"p2{n}" for n in range(3) if f'"p2{n}"'.encode() in stored(target)} <= known


@pytest.mark.parametrize("lost", ["vault.sqlite", "ledger.sqlite"])
@pytest.mark.parametrize("lose", [lambda file: file.unlink(), lambda file: file.write_bytes(b"noise" * 999)])
def test_either_half_of_a_vault_is_enough_to_keep_the_revoked_out(lost, lose, vectors, tmp_path):
    vectors.api_key("leaked", "admin")
    revoca.copy(vectors.path, tmp_path / "backup")
    vectors.revoke("p1")
    vectors.forget("p29")
    vectors.revoke_api_key("leaked")
    expected = rows(vectors)
    lose(vectors.path / lost)
    for _ in range(2):
        revoca.copy(tmp_path / "backup", vectors.path, replace=True)
        assert rows(vectors) == expected and vectors.api_keys() == {} and b"p29" not in stored(vectors)
    assert in_process(vectors).post("verify", subject="p2", image=npy(2)).json()["accepted"]


def test_a_vault_that_cannot_tell_who_was_revoked_and_a_damaged_backup_are_refused(
    vectors, refused, tmp_path
):
    revoca.copy(vectors.path, backup := tmp_path / "backup")
    for name in ("vault.sqlite", "ledger.sqlite"):
        (backup / name).unlink()
    assert "too damaged to tell who has been revoked" in refused("copy", vectors.path, backup, "--replace")

    revoca.copy(vectors.path, backup := tmp_path / "other")
    next(backup.glob("model-*")).write_bytes(b"noise")
    assert "damaged or was changed" in refused("copy", backup, vectors.path, "--replace")
    assert revoca.load(vectors.path).verify("p1", npy(1))


def test_a_restore_undoes_no_change_of_key_and_a_backup_follows_one(vectors, refused, tmp_path):
    revoca.copy(vectors.path, backup := tmp_path / "backup")
    vectors.rekey(new := tmp_path / "new.key")
    assert "needs the master key" in refused("copy", backup, vectors.path, "--replace")
    for pair in ((backup, vectors.path), (vectors.path, backup)):
        revoca.copy(*pair, replace=True, key_file=new)
        assert revoca.load(pair[1], key_file=new).verify("p1", npy(1))
        assert "needs the master key" in refused("events", pair[1])


@pytest.mark.parametrize("by_the_old_release", [False, True])
def test_a_folder_of_format_1_is_a_backup_too(by_the_old_release, pinned, tmp_path):
    run, backup = revoca.load(pinned / "fast"), shutil.copytree(pinned / "fast", tmp_path / "backup")
    if by_the_old_release:
        with opened(run).transaction(write=True) as tables:
            tables.remove(["knuckle-1"])
    else:
        run.revoke("knuckle-1")
        run.forget("knuckle-7")
        run.enroll("knuckle-2", sorted(pinned.glob("knuckles/knuckle-2/*"))[:8], replace=True)
    expected = rows(run)
    revoca.copy(backup, run.path, replace=True)
    assert rows(run) == expected and (b"knuckle-7" in stored(run)) == by_the_old_release


def test_a_revocation_outlasts_the_fresh_codes_of_dse(
    dse, faces, other_faces, no_training, tmp_path, command
):
    revoca.copy(dse.path, tmp_path / "backup")
    before = dse.subjects()
    dse.enroll("ada", sorted(other_faces.glob("face-100/*")), allow_duplicate=True)
    dse.revoke("face-1")
    status, _, errors = command("copy", tmp_path / "backup", dse.path, "--replace")
    assert status == 0 and "belong to another network: 'ada'" in errors
    assert dse.subjects() == [name for name in before if name != "face-1"]
    assert dse.verify("face-2", faces / "face-2" / "1.png")


def test_a_detector_run_is_copied(detector, hands, tmp_path):
    for _ in range(2):
        revoca.copy(detector.path, tmp_path / "copy", replace=True)
    photo = min((hands / "hand-0").iterdir())
    assert revoca.load(tmp_path / "copy").detect(photo).labels == detector.detect(photo).labels


def test_a_re_issue_stands_though_the_ledger_is_lost(vectors, tmp_path):
    revoca.copy(vectors.path, tmp_path / "backup")
    vectors.enroll("p1", samples(102), replace=True)
    expected = rows(vectors)
    (vectors.path / "ledger.sqlite").unlink()
    for _ in range(2):
        revoca.copy(tmp_path / "backup", vectors.path, replace=True)
        assert rows(vectors) == expected


def test_a_run_of_format_1_that_has_lost_its_ledger_gets_no_api_key_back(pinned, tmp_path):
    (run := revoca.load(pinned / "fast")).api_key("leaked", "admin")
    revoca.copy(run.path, tmp_path / "backup")
    run.revoke_api_key("leaked")
    (run.path / "ledger.sqlite").unlink()
    for _ in range(2):
        revoca.copy(tmp_path / "backup", run.path, replace=True)
        assert run.api_keys() == {}


def test_a_backup_of_format_1_is_brought_up_to_date(pinned, tmp_path):
    run, backup = revoca.load(pinned / "fast"), shutil.copytree(pinned / "fast", tmp_path / "backup")
    run.revoke("knuckle-1")
    for name, number in (("ada", 1), ("knuckle-2", 2)):
        run.enroll(name, sorted(pinned.glob(f"knuckles/knuckle-{number}/*"))[:8], replace=True)
    run.api_key("gate", "door")
    revoca.copy(run.path, backup, replace=True)
    assert rows(backup) == rows(run) and revoca.load(backup).api_keys() == {"gate": "door"}


def test_of_copies_that_have_both_been_used_the_later_word_on_a_subject_stands(vectors, tmp_path):
    revoca.copy(vectors.path, tmp_path / "other")
    other = revoca.load(tmp_path / "other")
    other.enroll("p1", samples(1), replace=True)
    vectors.revoke("p1", "p3")
    other.enroll("p3", samples(3), replace=True)
    for pair in ((other.path, vectors.path), (vectors.path, other.path)):
        revoca.copy(*pair, replace=True)
        assert {"p1", "p3"} & {*revoca.load(pair[1]).subjects()} == {"p3"}


def test_a_ledger_that_is_only_changed_is_not_dropped(vectors, refused, tmp_path):
    revoca.copy(vectors.path, tmp_path / "backup")
    vectors.api_key("gate", "door")
    with sqlite3.connect(vectors.path / "ledger.sqlite", isolation_level=None) as db:
        db.execute("CREATE INDEX added ON revoca_events (value)")
        assert "undo that change" in refused("copy", tmp_path / "backup", vectors.path, "--replace")
        db.execute("DROP INDEX added")
    assert vectors.api_keys() == {"gate": "door"}


def test_a_copy_that_was_killed_is_begun_again(vectors, tmp_path):
    code = "import os, sys, revoca, revoca.upkeep.copying as c; c.files_of = lambda _: os._exit(9)"
    killed = [sys.executable, "-c", f"{code}; revoca.copy(*sys.argv[1:])", vectors.path, tmp_path / "backup"]
    assert subprocess.call(killed) == 9
    revoca.copy(vectors.path, tmp_path / "backup", replace=True)
    assert rows(tmp_path / "backup") == rows(vectors)


def test_a_copy_over_a_run_has_no_event_from_after_its_moment(vectors, tmp_path, monkeypatch):
    revoca.copy(vectors.path, tmp_path / "backup")
    read = EventSummary.read
    monkeypatch.setattr(EventSummary, "read", lambda *given: vectors.revoke("p1") and read(*given))
    revoca.copy(vectors.path, tmp_path / "backup", replace=True)
    backup = revoca.load(tmp_path / "backup")
    assert "p1" in backup.subjects() and "revoke" not in {event.action for event in backup.events()}


@pytest.mark.parametrize("events_too", [False, True])
def test_removing_the_marks_lets_no_restore_bring_anything_back(events_too, vectors, tmp_path):
    vectors.api_key("leaked", "admin")
    revoca.copy(vectors.path, tmp_path / "backup")
    vectors.revoke("p1")
    KeylessRun(vault_at(vectors.path)).revoke(["p2"])
    vectors.enroll("p3", samples(103), replace=True)
    vectors.forget("p29")
    vectors.revoke_api_key("leaked")
    expected = rows(vectors)
    with sqlite3.connect(vectors.path / "ledger.sqlite") as db:
        db.execute("DELETE FROM revoca_entries WHERE kind IN ('revoked', 'forgotten')")
        db.execute("DELETE FROM revoca_events WHERE ?", [events_too])
    for _ in range(2):
        revoca.copy(tmp_path / "backup", vectors.path, replace=True)
        assert rows(vectors) == expected and vectors.api_keys() == {} and b"p29" not in stored(vectors)
