"""Somebody who keeps trying is slowed, then stopped, and learns nothing of who is enrolled."""

import sqlite3

import pytest

import revoca
from revoca.api.run import opened
from revoca.ledger import api_keys, attempts
from revoca.runs import verification
from revoca.service.calls.claims import Claims
from revoca.service.forms import VerifyForm
from revoca_core.images.sources import Received
from tests.servers import in_process
from tests.synthetic_vectors import npy

OWN, WRONG = npy(1), npy(2)


@pytest.fixture
def admin(vectors, clock):
    return in_process(vectors)


def claim(client, image, subject="p1"):
    reply = client.post("verify", subject=subject, image=image)
    return reply.status_code, reply.json(), reply.headers.get("Retry-After")


def fail(client, times, subject="p1"):
    return [claim(client, WRONG, subject)[0] for _ in range(times)]


def edit_ledger(run, statement):
    with sqlite3.connect(run.path / "ledger.sqlite") as db:
        db.execute(statement)


def test_five_failures_slow_a_subject_and_fifty_stop_them_until_unlocked(vectors, admin, clock, command):
    assert fail(admin, 7) == [200] * 5 + [429] * 2
    status, reply, wait = claim(admin, OWN)
    assert (status, reply["accepted"], reply["reason"]) == (429, False, "locked") and 25 < int(wait) <= 30
    assert claim(admin, npy(2), "p2")[1]["accepted"] and vectors.verify("p1", OWN)
    for _ in range(45):
        clock.ahead += 30
        assert fail(admin, 2) == [200, 429]
    clock.ahead += 10**7
    assert claim(admin, OWN)[0] == 429
    (listed,) = admin.get("subjects", search="p1", limit=1).json()["subjects"]
    assert (listed["failures"], listed["locked"]) == (50, True)
    assert command("unlock", vectors.path, "p1")[:2] == (0, "Unlocked p1\n")
    assert claim(admin, OWN)[1]["accepted"]


def test_only_failures_in_a_row_and_only_the_services_count(vectors, admin):
    assert not any(vectors.verify("p1", WRONG) for _ in range(6))
    for _ in range(3):
        assert fail(admin, 4) == [200] * 4 and claim(admin, OWN)[1]["accepted"]


def test_a_slow_try_stays_counted_if_it_is_cut_short(vectors, admin, monkeypatch):
    def crash(_):
        raise revoca.UnavailableError("as if the process had died")

    monkeypatch.setattr(verification, "vector_scorer", lambda *_: crash)
    replies = [admin.post("verify", subject="p1", image=WRONG, token="0" * 64) for _ in range(6)]
    assert [reply.status_code for reply in replies] == [503] * 5 + [429]


def test_claims_that_share_a_transaction_are_decided_as_if_in_turn(vectors, admin):
    with sqlite3.connect(vectors.path / "vault.sqlite") as db:
        db.execute("UPDATE templates SET seal = x'00' WHERE subject = 'p4'")
    vectors.api_key("revoked", "door")
    with opened(vectors).ledger() as ledger:
        key, revoked = api_keys.every_key(ledger)
    vectors.revoke_api_key("revoked")
    made = [(key, "p1", OWN)] * 7 + [(revoked, "p1", OWN), (key, "p4", OWN)] + [(key, "p3", WRONG)] * 6
    claims = Claims(opened(vectors))
    forms = [(one, VerifyForm(subject=name, image=[Received("probe", probe)])) for one, name, probe in made]
    replies = claims.decide_together([claims.encode(*pair) for pair in forms])
    assert [getattr(reply, "reason", type(reply)) for reply in replies] == [
        *[None] * 7,
        *["unauthorized", revoca.TamperedError],
        *["no_match"] * 5,
        "locked",
    ]


def test_unknown_and_revoked_names_get_the_same_replies_and_the_same_work(vectors, admin, clock, monkeypatch):
    vectors.revoke("p3")
    scorer, scored = verification.vector_scorer, []

    def watched(run, pipeline, row, token):
        return lambda probes: scored.append(row) or scorer(run, pipeline, row, token)(probes)

    monkeypatch.setattr(verification, "vector_scorer", watched)
    monkeypatch.setattr(clock, "time", lambda: 2e9 + clock.ahead)
    for _ in range(52):
        for _ in range(2):
            first, *others = (claim(admin, WRONG, name) for name in ("p1", "nobody", "p3"))
            assert others == [first, first]
        clock.ahead += 30
    assert len(scored) == 3 * 50 and len({len(row.template) for row in scored}) == 1
    assert b"nobody" not in (vectors.path / "ledger.sqlite").read_bytes()


def test_unknown_names_take_bounded_room_and_slow_nobody_else(vectors, admin, monkeypatch):
    monkeypatch.setattr(attempts, "_PLACES_FOR_UNKNOWN_NAMES", 4)
    assert {status for number in range(40) for status in fail(admin, 1, f"guess {number}")} == {200}
    with sqlite3.connect(vectors.path / "ledger.sqlite") as db:
        assert db.execute("SELECT count(*) FROM revoca_entries WHERE kind = 'unknown names'").fetchone() == (
            4,
        )


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM revoca_entries WHERE kind = 'attempts'",
        "DELETE FROM revoca_entries WHERE kind IN ('attempts', 'people')",
        "UPDATE revoca_entries SET value = 0 WHERE kind = 'attempts'",
        "UPDATE revoca_entries SET value = (SELECT value FROM revoca_entries AS other"
        " WHERE kind = 'attempts' AND other.name != revoca_entries.name) WHERE kind = 'attempts'",
    ],
)
def test_no_edit_of_the_counts_buys_a_try(edit, vectors, admin):
    fail(admin, 5)
    edit_ledger(vectors, edit)
    assert claim(admin, OWN)[0] == 429
    vectors.unlock("p1")
    assert [claim(admin, OWN)[1]["accepted"] for _ in range(7)] == [True] * 7


def test_a_search_never_names_a_subject_who_has_no_try(admin, clock):
    fail(admin, 5)
    assert admin.post("identify", image=OWN).json() == admin.post("identify", image=npy(500)).json()
    assert [(e["subject"], e["result"]) for e in admin.get("events", limit=2).json()["events"]] == [
        (None, "no_match"),
        ("p1", "locked"),
    ]
    clock.ahead += 30
    assert admin.post("identify", image=OWN).json()["subject"] == "p1"


def test_failed_searches_are_limited_for_each_key_and_matches_buy_none(vectors, admin, clock):
    def search(client, image):
        return client.post("identify", image=image).status_code

    stranger = npy(500)
    assert {search(admin, image) for _ in range(20) for image in (OWN, stranger)} == {200}
    assert [search(admin, stranger), search(admin, OWN), search(in_process(vectors, "door"), OWN)] == [
        429,
        429,
        200,
    ]
    clock.ahead += 30
    assert [search(admin, image) for image in (OWN, stranger, stranger)] == [200, 200, 429]


def test_a_run_of_format_1_is_served_and_stays_one(pinned):
    run, photo = revoca.load(pinned / "fast"), (pinned / "knuckles/knuckle-1/1.png").read_bytes()
    header, admin = (run.path / "run.json").read_bytes(), in_process(run)
    assert claim(admin, photo, "knuckle-1")[1]["accepted"]
    assert [claim(admin, photo, "knuckle-2")[0] for _ in range(6)] == [200] * 5 + [429]
    assert (run.path / "run.json").read_bytes() == header and set(run.enrolment_times().values()) == {None}
