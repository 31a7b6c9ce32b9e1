"""The record of what was done, and what happens when somebody edits it."""

import getpass
import json
import sqlite3
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from revoca.ledger.event_chain import append_keyless
from revoca.runs.keyless_run import KeylessRun, vault_at
from tests.synthetic_vectors import samples

DAY = 86_400


def edit(run, script):
    with sqlite3.connect(run.path / "ledger.sqlite") as db:
        db.executescript(script)


def faults(run):
    return [(event.number, event.status) for event in run.events() if event.status in ("damaged", "missing")]


def revoke_without_the_key(run, *names):
    KeylessRun(vault_at(run.path)).revoke(names)


def test_the_commands_changes_are_on_record(vectors, command, tmp_path):
    before = len(list(vectors.events()))
    vectors.enroll("ada", samples(102))
    vectors.enroll("ada", samples(102), replace=True)
    vectors.calibrate(far=0.01)
    vectors.api_key("gate", "door")
    vectors.revoke_api_key("gate")
    for words in (["unlock", "ada"], ["revoke", "ada", "p1"]):
        assert command(words[0], vectors.path, *words[1:])[0] == 0
    events = [json.loads(line) for line in command("events", vectors.path, "--json")[1].splitlines()]
    assert [(event["action"], event["subject"]) for event in events[:3] + events[before:]] == [
        *[("create", None), ("enroll", "p0"), ("enroll", "p1")],
        *[("enroll", "ada"), ("re-issue", "ada"), ("calibrate", None), ("api-key", None)],
        *[("revoke-api-key", None), ("unlock", "ada"), ("revoke", "ada"), ("revoke", "p1")],
    ]
    assert {(e["actor"], e["result"], e["status"]) for e in events} == {
        (f"user:{getpass.getuser()}", "done", "authentic")
    }
    assert abs((datetime.now(UTC) - datetime.fromisoformat(events[-1]["time"])).total_seconds()) < 600
    vectors.rekey(tmp_path / "new.key")
    assert list(vectors.events())[-1].action == "rekey"


def test_list_shows_when_each_template_was_made(vectors, command, monkeypatch):
    monkeypatch.setenv("REVOCA_KEY_FILE", "absent")
    created, enrolled, *_ = vectors.events()
    first = json.loads(command("list", vectors.path, "--json")[1].splitlines()[0])
    assert first["subject"] == "p0" and created.time <= first["enrolled"] <= enrolled.time
    assert command("list", vectors.path)[1].splitlines() == vectors.subjects()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert command("list", vectors.path)[1].startswith(f"{first['enrolled']}  p0\n")


def test_a_revocation_without_the_key_is_marked_so(vectors, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("REVOCA_KEY_COMMAND", "false")
        assert command("revoke", vectors.path, "p1")[:2] == (0, "Revoked p1\n")
    vectors.revoke("p2")
    assert [(e.subject, e.status) for e in vectors.events()][-2:] == [("p1", "keyless"), ("p2", "authentic")]
    status, output, _ = command("events", vectors.path)
    assert status == 0 and "revoke  'p1'  done  [keyless]" in output


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("DELETE FROM revoca_events WHERE number = 9", [(9, "missing")]),
        ("DELETE FROM revoca_events WHERE number < 4", [(3, "missing")]),
        ("DELETE FROM revoca_events WHERE number > 20", [(31, "missing")]),
        ("DELETE FROM revoca_events", [(31, "missing")]),
        ("UPDATE revoca_events SET value = 'text' WHERE number = 9", [(9, "damaged")]),
        (
            "UPDATE revoca_events SET value = (SELECT value FROM revoca_events WHERE number = 8)"
            " WHERE number = 9",
            [(9, "damaged")],
        ),
        (
            "DELETE FROM revoca_events WHERE number > 20; DELETE FROM revoca_entries WHERE kind = 'events'",
            [(21, "missing")],
        ),
    ],
)
def test_an_edit_is_noticed_and_later_events_do_not_hide_it(script, expected, vectors, command):
    edit(vectors, script)
    assert faults(vectors) == expected
    vectors.revoke("p1")
    assert faults(vectors) == expected
    status, output, errors = command("events", vectors.path)
    assert status == 2 and f"first at {expected[0][0]}" in errors and "revoke  'p1'" in output


def test_a_keyless_event_cannot_stand_in_for_a_sealed_one(vectors):
    edit(vectors, "DELETE FROM revoca_events WHERE number = 31")
    revoke_without_the_key(vectors, "p1")
    assert faults(vectors)
    vectors.revoke("p2")
    assert faults(vectors)
    with vault_at(vectors.path).ledger(write=True) as ledger:
        append_keyless(
            ledger, [{"time": 1, "actor": "user:x", "action": "unlock", "subject_id": "1", "withdrawn": []}]
        )
    assert list(vectors.events())[-1].status == "damaged"


@pytest.fixture
def mixed(vectors):
    """Events 32 and 33 are keyless."""
    revoke_without_the_key(vectors, "p1", "p2")
    vectors.revoke("p3")
    return vectors, (vectors.path / "ledger.sqlite").read_bytes()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    number=st.sampled_from([1, 15, 31, 32, 32, 33, 33, 34]), place=st.integers(0, 999), bit=st.integers(0, 7)
)
def test_no_bit_of_an_event_can_change_unnoticed(number, place, bit, mixed):
    run, intact = mixed
    (run.path / "ledger.sqlite").write_bytes(intact)
    with sqlite3.connect(run.path / "ledger.sqlite") as db:
        value = bytearray(
            db.execute("SELECT value FROM revoca_events WHERE number = ?", [number]).fetchone()[0]
        )
        value[place % len(value)] ^= 1 << bit
        db.execute("UPDATE revoca_events SET value = ? WHERE number = ?", [bytes(value), number])
    assert (number, "damaged") in faults(run)


def test_no_edit_gives_one_subjects_events_to_another(vectors):
    swapped = """replace(replace(replace(value, '"p1"', '"x"'), '"p2"', '"p1"'), '"x"', '"p2"')"""
    swap = f"UPDATE revoca_entries SET value = CAST({swapped} AS BLOB) WHERE kind = 'people'"
    edit(vectors, swap)
    assert [event.subject for event in vectors.events()][1:5] == ["p0", None, None, "p3"]


def test_events_are_kept_for_a_set_time_and_their_removal_is_no_fault(vectors, clock, command, refused):
    assert "above 0" in refused("events", vectors.path, "--keep-days", 0)
    assert command("events", vectors.path, "--keep-days", 30)[1] == "Events are kept for 30 days\n"
    clock.ahead += 20 * DAY
    vectors.revoke("p1")
    assert len(list(vectors.events())) == 33
    clock.ahead += 20 * DAY
    vectors.revoke("p2")
    with vault_at(vectors.path).ledger() as ledger:
        assert list(ledger.events_after(0, 99)) == [33, 34]
    clock.ahead += 20 * DAY
    assert [(event.subject, event.status) for event in vectors.events()] == [("p2", "authentic")]
    assert command("events", vectors.path, "--keep-days", "inf")[0] == 0
    clock.ahead += 999 * DAY
    edit(vectors, "DELETE FROM revoca_events WHERE number = 34")
    assert [(event.number, event.status) for event in vectors.events()] == [
        (34, "missing"),
        (35, "authentic"),
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: (run.path / "ledger.sqlite").write_bytes(b"not a database" * 99),
        lambda run: edit(
            run, "CREATE TRIGGER t BEFORE INSERT ON revoca_entries BEGIN SELECT RAISE(IGNORE); END"
        ),
        lambda run: (run.path / "ledger.sqlite").unlink() or (run.path / "ledger.sqlite").mkdir(),
    ],
)
def test_a_damaged_ledger_stops_no_revocation(damage, vectors, command):
    damage(vectors)
    status, output, errors = command("revoke", vectors.path, "p1")
    assert (status, output) == (0, "Revoked p1\n") and "not on record" in errors
    assert "p1" not in vectors.subjects() and command("list", vectors.path, "--json")[0] == 0


def test_revocations_on_a_full_disk_are_on_record(vectors):
    vectors.enroll("ada", samples(102))
    (vectors.path / "vault.sqlite-journal").symlink_to("nowhere")  # SQLite can then make no journal
    size = (vectors.path / "ledger.sqlite").stat().st_size
    vectors.revoke(everybody=True)
    assert sum(event.action == "revoke" for event in vectors.events()) == 31
    assert (vectors.path / "ledger.sqlite").stat().st_size == size
