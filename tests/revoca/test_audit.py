"""The audit, and who counts as a stranger in it."""

import json

import pytest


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
    monkeypatch.setattr("revoca_core.protectors.hashing.hasher.stream", lambda *_: bytes(32))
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
