"""A token that the subject holds."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import revoca
from revoca.api.run import opened
from revoca.runs.records import site_scores_in
from tests.synthetic_vectors import QUICK, people, samples

ADA, PROBE = samples(102, 3), samples(102, 1, first=3)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return revoca.train("vectors", people(range(30)), tmp_path_factory.mktemp("held") / "run", bits=1024)


@pytest.fixture
def run(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("ada.npy", ADA)
    np.save("probe.npy", PROBE)
    return revoca.load(shutil.copytree(shared.path, "run"))


def test_verify_needs_the_token_and_the_person(run, command, refused):
    assert command("enroll", "run", "ada", "ada.npy", "--token-out", "ada.token")[0] == 0
    run.enroll("bo", samples(101), token_out="bo.token")
    assert command("verify", "run", "ada", "probe.npy", "--token", "ada.token")[0] == 0
    assert command("verify", "run", "ada", "probe.npy", "--token", "bo.token")[0] == 1
    assert "give it as --token" in refused("verify", "run", "ada", "probe.npy")
    assert "holds no token" in refused("verify", "run", "p0", "probe.npy", "--token", "ada.token")
    thieves = run.verify_each("ada", people(range(200, 400), 1)["vectors"], token="ada.token")
    assert sum(map(bool, thieves)) <= 1 and thieves[0].threshold == run.verify("p0", PROBE).threshold


@pytest.mark.parametrize("protector", QUICK)
def test_every_protector_takes_a_held_token(protector, tmp_path):
    run = revoca.train(
        "vectors", people(range(25)), tmp_path / "run", protector=protector, **QUICK[protector]
    )
    run.enroll("ada", ADA, token_out=(token := tmp_path / "token"))
    assert [bool(d) for d in run.verify_each("ada", [PROBE, samples(7, 1)], token=token)] == [True, False]
    assert run.verify("ada", PROBE, token=b"0" * 64).score == 0


def test_the_token_is_private_and_nowhere_in_the_run(run):
    run.enroll("ada", ADA, token_out="ada.token")
    text, stored = Path("ada.token").read_bytes().strip(), b"".join(map(Path.read_bytes, run.path.iterdir()))
    assert Path("ada.token").stat().st_mode & 0o777 == 0o600
    assert text[:16] not in stored and bytes.fromhex(text.decode())[:8] not in stored
    for saved in (text.upper() + b"\r\n", b"\xef\xbb\xbf" + text):
        assert run.verify("ada", PROBE, token=saved)
    for wrong in (text[:-2], text.decode(), "ada.npy"):
        with pytest.raises(revoca.InputError, match="token") as error:
            run.verify("ada", PROBE, token=wrong)
        assert text[:16].decode() not in str(error.value)


def test_a_holder_is_not_searched_for_and_teaches_nothing(run):
    def site():
        with opened(run).reading() as contents:
            return site_scores_in(contents)

    run.enroll("ada", ADA)
    before = site()
    assert run.identify(PROBE).subject == "ada"
    run.enroll("ada", ADA, replace=True, token_out="ada.token")
    run.enroll("bo", samples(101), token_out="bo.token")
    assert not run.identify(PROBE) and not revoca.load("run").identify(PROBE) and site() == before
    run.enroll("alias", ADA)


def test_a_refusal_leaves_no_token_and_overwrites_none(run, refused):
    with pytest.raises(revoca.RefusedError, match="match 'p3'"):
        run.enroll("alias", samples(3), token_out="alias.token")
    assert not list(Path().glob("*token*"))
    run.enroll("ada", ADA, token_out="ada.token")
    enrol = ("enroll", "run", "ada", "ada.npy", "--replace")
    assert "exists already" in refused(*enrol, "--token-out", "ada.token")
    assert "inside the run" in refused(*enrol, "--token-out", "run/ada.token")
    assert "add --token-out for a new one" in refused(*enrol)
    assert run.verify("ada", PROBE, token="ada.token")


def test_a_lost_token_is_replaced_by_enrolling_again(run):
    run.enroll("ada", ADA, token_out="lost.token")
    run.enroll("ada", ADA, replace=True, token_out="new.token")
    run.rekey("new.key")
    run = revoca.load("run", key_file="new.key")
    assert [bool(run.verify("ada", PROBE, token=f"{name}.token")) for name in ("lost", "new")] == [
        False,
        True,
    ]


def test_a_finger_takes_a_token_and_dse_refuses_one(fdfnet, dse, knuckles, faces, tmp_path):
    photos, token = sorted(knuckles.glob("knuckle-3/*")), tmp_path / "token"
    with pytest.raises(revoca.UnsupportedError, match="nobody holds a token"):
        dse.enroll("ada", sorted(faces.glob("face-12/*")), token_out=token)
    fdfnet.enroll("knuckle-3", photos[:5], replace=True, token_out=token)
    decisions = fdfnet.verify_each("knuckle-3", [photos[6], knuckles / "knuckle-4/1.png"], token=token)
    assert list(map(bool, decisions)) == [True, False]
