"""What each call answers, for every scheme. The application runs in this process."""

import io
import logging
import sqlite3
import tempfile

import pytest
from PIL import Image

import revoca
from revoca.service import forms, lanes
from tests.portraits import portrait, room, view
from tests.servers import Client, in_process
from tests.synthetic_vectors import QUICK, npy, people

ACCEPTED = {"accepted": True, "reason": None, "advice": None}
REJECTED = {"accepted": False, "reason": "no_match", "advice": None}


@pytest.fixture
def admin(vectors):
    return in_process(vectors)


@pytest.fixture
def door(vectors):
    return in_process(vectors, "door")


def outcome(reply):
    return reply.status_code, reply.json().get("reason")


def encoded(image, kind="JPEG"):
    image.save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def test_a_subject_is_enrolled_verified_found_and_revoked(admin, door):
    assert admin.post("enroll", subject="Zoe\u0308", images=npy(102, 4, 0)).status_code == 201
    assert door.post("verify", subject="Zoë", image=npy(102)).json() == ACCEPTED
    assert door.post("verify", subject="Zoë", image=npy(3)).json() == REJECTED
    assert door.post("identify", image=npy(102)).json() == {"subject": "Zoë", "reason": None, "advice": None}
    assert outcome(admin.post("enroll", subject="Zoë", images=npy(102, 4, 0))) == (409, "enrolled")
    assert outcome(admin.post("enroll", subject="twin", images=npy(102, 4, 0))) == (409, "duplicate")
    assert outcome(admin.post("enroll", subject="mix", images=[npy(103, 2), npy(104, 2)])) == (422, "mixed")
    assert admin.post("enroll", subject="Zoë", images=npy(102, 4, 0), replace="true").status_code == 201
    assert admin.post("revoke", subject="Zoë").status_code == 200
    assert door.post("verify", subject="Zoë", image=npy(102)).json() == REJECTED
    assert door.post("identify", image=npy(102)).json()["subject"] is None
    assert [admin.post(call, subject="Zoë").status_code for call in ("revoke", "unlock")] == [404, 404]

    events = admin.get("events", limit=11).json()["events"][::-1]
    assert [(e["actor"], e["action"], e["subject"], e["result"]) for e in events] == [
        ("key:admin", "enroll", "Zoë", "done"),
        ("key:door", "verify", "Zoë", "accepted"),
        ("key:door", "verify", "Zoë", "no_match"),
        ("key:door", "identify", "Zoë", "accepted"),
        ("key:admin", "enroll", "Zoë", "enrolled"),
        ("key:admin", "enroll", None, "duplicate"),
        ("key:admin", "enroll", None, "mixed"),
        ("key:admin", "re-issue", "Zoë", "done"),
        ("key:admin", "revoke", "Zoë", "done"),
        ("key:door", "verify", "Zoë", "no_match"),
        ("key:door", "identify", None, "no_match"),
    ]
    assert [admin.post("forget", subject="Zoë").status_code for _ in range(2)] == [200, 404]
    assert "Zo" not in admin.get("events").text


def test_a_door_may_only_verify_and_identify_and_a_revoked_key_nothing(vectors, admin, door):
    calls = [
        lambda c, call=call: c.post(call, subject="p1") for call in ("enroll", "check", "revoke", "forget")
    ]
    calls += [
        lambda c: c.post("unlock", subject="p1"),
        lambda c: c.get("subjects"),
        lambda c: c.get("events"),
    ]
    assert {outcome(call(door)) for call in calls} == {(403, "forbidden")}
    assert admin.get("events", limit=1).json()["events"][0]["result"] == "forbidden"
    assert admin.post("verify", subject="p1", image=npy(1)).json() == ACCEPTED

    calls += [
        lambda c: c.post("verify", subject="p1", image=npy(1)),
        lambda c: c.post("identify", image=npy(1)),
    ]
    vectors.revoke_api_key("admin")
    for client in (admin, Client("/", "guess", door.send), Client("/", "", door.send)):
        assert {outcome(call(client)) for call in [*calls, lambda c: c.get("run")]} == {(401, "unauthorized")}
    assert vectors.api_keys() == {"door": "door"} and "p1" in vectors.subjects()


def test_a_key_that_is_revoked_during_its_upload_changes_nothing(vectors, admin):
    def body():
        yield b'--x\r\nContent-Disposition: form-data; name="subject"\r\n\r\np1\r\n'
        vectors.revoke_api_key("admin")
        yield b"--x--\r\n"

    headers = {**admin.headers, "Content-Type": "multipart/form-data; boundary=x"}
    assert admin.send("POST", "/v1/revoke", content=body(), headers=headers).status_code == 401
    assert "p1" in vectors.subjects() and vectors.api_keys() == {}


def test_writing_to_the_vault_makes_nobody_an_admin(vectors, admin, door):
    with sqlite3.connect(vectors.path / "ledger.sqlite") as db:
        (a, first), (b, second) = db.execute("SELECT name, value FROM revoca_entries WHERE kind = 'api keys'")
        update = "UPDATE revoca_entries SET value = ? WHERE kind = 'api keys' AND name = ?"
        db.executemany(update, [(first, b), (second, a)])
    assert [client.get("subjects").status_code for client in (admin, door)] == [401, 401]
    stored = b"".join(file.read_bytes() for file in vectors.path.iterdir())
    assert door.headers["Authorization"][-64:].encode() not in stored


def test_a_held_token_is_shown_once_and_a_door_cannot_tell_who_holds_one(admin, door):
    token = admin.post("enroll", subject="ada", images=npy(102, 4, 0), hold_token="true").json()["token"]
    for given in (token, f"{token}\r\n".encode()):
        assert door.post("verify", subject="ada", image=npy(102), token=given).json() == ACCEPTED
    for subject, person, given in (
        ("ada", 102, ""),
        ("ada", 102, "0" * 64),
        ("p1", 1, token),
        ("no", 1, token),
    ):
        assert door.post("verify", subject=subject, image=npy(person), token=given).json() == REJECTED
    refusal = admin.post("enroll", subject="ada", images=npy(102, 4, 0), replace="true")
    assert "`hold_token`" in refusal.json()["message"]


def test_subjects_and_events_come_in_pages(vectors, admin):
    def every(call, cursor, **query):
        page = admin.get(call, **query).json()
        return page[call] + (every(call, cursor, **{**query, cursor: page["next"]}) if page["next"] else [])

    assert [one["subject"] for one in every("subjects", "after", limit=7)] == vectors.subjects()
    found = every("subjects", "after", limit=4, search="P2")
    assert {one["subject"]: one["enrolled"] for one in found} == {
        name: made for name, made in vectors.enrolment_times().items() if "p2" in name
    }
    for limit in (1, 8, 32):
        numbers = [one["number"] for one in every("events", "before", limit=limit)]
        assert numbers == [event.number for event in vectors.events()][::-1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"image": "/etc/hostname"}, "no path or address is read"),
        ({"image": "data:image/png;base64,iVBORw0KGgo"}, "no path or address is read"),
        ({"image": npy(1, 2)}, "takes one sample, and got 2"),
        ({"image": [npy(1), npy(2)]}, "takes one sample, and got 2"),
        ({"image": b""}, "not an array of numbers"),
        ({"image": npy(1), "token": "s3cret"}, "not a token"),
        ({"image": npy(1), "tokn": "s3cret"}, "'tokn': Extra inputs"),
        ({"image": npy(1), "subject": "a\nb"}, "cannot name a subject"),
        ({"image": npy(1), "subject": ["p1", "p2"]}, "valid string"),
        ({"image": npy(1), "query": "x"}, "'query': Extra inputs"),
        ({}, "'image': Field required"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_form_is_refused_with_its_cause_and_is_no_failure(fields, cause, admin):
    reply = admin.post("verify", **{"subject": "p1", **fields})
    assert reply.status_code == 422 and cause in reply.json()["message"]
    assert "s3cret" not in reply.text and "iVBOR" not in reply.text
    assert admin.get("subjects", search="p1", limit=1).json()["subjects"][0]["failures"] == 0


def test_limits_on_the_body_and_the_queue_hold_and_leave_room_for_the_next(admin, monkeypatch):
    def verify(**more):
        return outcome(admin.post("verify", subject="p1", image=npy(1), **more))

    for module, name, value, refusal in (
        (forms, "MOST_BYTES", 400, (413, "too_large")),
        (lanes, "MOST_BYTES_WAITING", 400, (503, "busy")),
        (lanes, "MOST_WAITING", 0, (503, "busy")),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, value)
            assert verify() == refusal
        assert verify() == (200, None)
    monkeypatch.setattr(forms, "MOST_BYTES", 400)
    unannounced = iter(
        [b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n', bytes(500)]
    )
    headers = {**admin.headers, "Content-Type": "multipart/form-data; boundary=x"}
    assert admin.send("POST", "/v1/verify", content=unannounced, headers=headers).status_code == 413
    assert admin.send("POST", "/v1/verify", json={}, headers=admin.headers).status_code == 415


@pytest.mark.parametrize("damage", ["vault.sqlite", "ledger.sqlite"])
def test_a_damaged_vault_accepts_nobody_and_tells_only_the_log(damage, vectors, door, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("revoca"), "propagate", True)
    assert door.send("GET", "/healthz").status_code == 200
    (vectors.path / damage).write_bytes(b"not a database" * 99)
    reply = door.post("verify", subject="p1", image=npy(1))
    assert outcome(reply) == outcome(door.send("GET", "/healthz")) == (503, "unavailable")
    assert damage in caplog.text and str(vectors.path) not in reply.text


def test_the_metrics_count_decisions_and_name_nobody(door):
    for subject in ("p1", "p2", "nobody"):
        door.post("verify", subject=subject, image=npy(1))
    door.send("GET", "/p1")
    text = door.send("GET", "/metrics").text
    assert 'revoca_decisions_total{path="/v1/verify",result="no_match"} 2.0' in text and "p1" not in text


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_faces_get_advice_and_never_touch_the_disk(face_models, tmp_path, monkeypatch):
    admin = in_process(revoca.init(tmp_path / "door", models=face_models))
    monkeypatch.setattr(tempfile, "TemporaryFile", None)  # to which a large upload would be moved
    good, empty = [encoded(view("grace", n)) for n in (1, 2, 5)], encoded(room((640, 480)))
    advice = admin.post("check", images=[*good, empty]).json()["images"]
    assert [one["reason"] for one in advice] == [None, None, None, "nothing_found"]
    assert outcome(admin.post("enroll", subject="grace", images=[*good, empty])) == (422, "nothing_found")
    assert admin.post("enroll", subject="grace", images=good).status_code == 201

    large = encoded(portrait("grace").resize((1200, 1200)), "BMP")
    assert len(large) > 4e6 and admin.post("verify", subject="grace", image=large).json() == ACCEPTED
    assert admin.post("verify", subject="grace", image=encoded(portrait("eileen"))).json() == REJECTED
    for subject in ("grace", "nobody") * 7:
        again = admin.post("verify", subject=subject, image=empty).json()
        assert again["reason"] == "nothing_found" and "look at the camera" in again["advice"]
    assert admin.get("subjects").json()["subjects"][0]["failures"] == 1
    vast = admin.post("verify", subject="grace", image=encoded(Image.new("1", (12_000, 11_000)), "PNG"))
    assert outcome(vast) == (422, "bad_image") and "120 megapixels" in vast.text


def test_dse_enrols_only_by_the_command_and_the_service_follows(dse, faces, other_faces, no_training):
    admin, photo = in_process(dse), (faces / "face-1" / "1.png").read_bytes()
    replies = [admin.post("verify", subject=name, image=photo).json() for name in ("face-1", "face-2", "no")]
    assert replies == [ACCEPTED, REJECTED, REJECTED]
    assert admin.post("identify", image=photo).json()["subject"] == dse.identify(photo).subject
    assert outcome(admin.post("enroll", subject="ada", images=photo)) == (422, "unsupported")
    assert admin.get("run").json()["enrols"] is False
    dse.enroll("ada", photos := sorted(other_faces.glob("face-100/*")), allow_duplicate=True)
    assert admin.post("verify", subject="ada", image=photos[0].read_bytes()).json() == ACCEPTED


def test_whole_hands_are_decided_as_in_python(hand, hands):
    admin, photo = in_process(hand), min((hands / "hand-1").iterdir()).read_bytes()
    served = [admin.post("verify", subject=name, image=photo).json()["accepted"] for name in hand.subjects()]
    assert served == [hand.verify(name, photo).accepted for name in hand.subjects()] and any(served)
    assert admin.post("verify", subject="nobody", image=photo).json() == REJECTED


def test_cropped_parts_are_told_by_their_files_names(knuckles, small, no_training, tmp_path):
    for part, shift in (("major", 0), ("minor", 15)):
        for number in range(15):
            (folder := tmp_path / "parts" / part).mkdir(parents=True, exist_ok=True)
            (folder / f"f{number}").symlink_to(knuckles / f"knuckle-{number + shift}")
    run = revoca.train("fdfnet", tmp_path / "parts", tmp_path / "run", **small["fdfnet"])
    run.calibrate(far=0.005)
    admin, (major, minor) = (
        in_process(run),
        (min(knuckles.glob(f"knuckle-{n}/*")).read_bytes() for n in (1, 16)),
    )

    def verify(*files):
        return admin.post("verify", subject="f1", image=list(files))

    assert verify(("1_Minor.png", minor), ("major/1.png", major)).json() == ACCEPTED
    swapped = run.verify("f1", {"minor": major, "major": minor})
    assert verify(("minor", major), ("major", minor)).json()["accepted"] == swapped.accepted
    assert "put one of major, minor in the name" in verify(("1.png", major)).text


@pytest.mark.parametrize("protector", QUICK)
def test_every_protector_is_served(protector, tmp_path):
    run = revoca.train(
        "vectors", people(range(30)), tmp_path / "run", protector=protector, **QUICK[protector]
    )
    admin, probe = in_process(run), npy(1, first=0)
    replies = [admin.post("verify", subject=name, image=probe).json() for name in ("p1", "p2", "nobody")]
    assert replies == [ACCEPTED, REJECTED, REJECTED]
    found = outcome(admin.post("identify", image=probe))
    assert found == ((422, "unsupported") if protector == "commitment" else (200, None))
